vim9script
# Defines the autocommands, the keys and the :Foretype command.

import './ghost_text.vim'
import './server.vim'
import './suggestions.vim'

const PARTS = {
  'accept': '^\_.*',
  'accept-word': '^\_s*\%(\k\+\|\%(\k\@!\S\)*\)',
  'accept-line': '^\_s*[^\n]*',
}

def AcceptOr(name: string, otherwise: string): string
  return ghost_text.Missing() == '' || pumvisible() ? otherwise : $"\<Plug>(foretype-{name})"
enddef

# With nothing to accept, the key does what it did before. A key is left alone if the user has chosen another.
def MapAccept(key: string, name: string, default: string)
  if hasmapto($'<Plug>(foretype-{name})', 'i')
    return
  endif
  var otherwise = default
  var earlier = maplist()->filter((_, each) => each.lhs == key && each.mode =~ '[i!]' && !each.buffer)
  if !earlier->empty()
    otherwise = $'<Plug>(foretype-before-{name})'
    # It must not remap, or a mapping that falls back on the key would call ours for ever.
    earlier[0]->extend({lhs: otherwise, lhsraw: $"\<Plug>(foretype-before-{name})", noremap: 1})
    mapset('i', false, earlier[0]->filter((field, _) => field != 'lhsrawalt'))
  endif
  execute $'inoremap <expr> {key} AcceptOr("{name}", "{otherwise->substitute('<', '\\<lt>', 'g')}")'
enddef

# To Vim, Alt-\, Alt-] and Alt-[ are the same as three accented letters, so those keys follow CTRL-G here.
def MapKeys()
  MapAccept('<Tab>', 'accept', '<C-]><Tab>') # A key from a mapping expands no abbreviation, but CTRL-] does.
  MapAccept('<M-Right>', 'accept-word', '<C-Right>')
  MapAccept('<M-Down>', 'accept-line', '<Down>')
  for [key, name] in [['<Bslash>', 'ask'], [']', 'next'], ['[', 'previous']]
    if !hasmapto($'<Plug>(foretype-{name})', 'i')
      execute $'imap <C-G>{key} <Plug>(foretype-{name})'
    endif
  endfor
enddef

def Accept(name: string)
  suggestions.Accept(PARTS[name])
enddef

def Ask(steps: number)
  suggestions.Ask(steps)
enddef

inoremap <Plug>(foretype-accept) <ScriptCmd>Accept('accept')<CR>
inoremap <Plug>(foretype-accept-word) <ScriptCmd>Accept('accept-word')<CR>
inoremap <Plug>(foretype-accept-line) <ScriptCmd>Accept('accept-line')<CR>
inoremap <Plug>(foretype-ask) <ScriptCmd>Ask(0)<CR>
inoremap <Plug>(foretype-next) <ScriptCmd>Ask(1)<CR>
inoremap <Plug>(foretype-previous) <ScriptCmd>Ask(-1)<CR>

def ShowStatus()
  var status = get(g:, 'foretype_status', {state: 'not started', message: 'Open a file that has a file type.'})
  echo $'Foretype: {status.state}: {status.message}'
  if !exists('g:did_load_filetypes')
    echo 'Vim detects no file types. Add `filetype on` to your vimrc.'
  elseif !suggestions.IsOn() && &filetype != '' && &buftype == ''
    echo $'Off here. :Foretype on{suggestions.is_off_everywhere ? '' : ' ' .. &filetype} turns it on.'
  elseif get(g:, 'foretype_silence', '') != ''
    echo g:foretype_silence
  endif
enddef

def Call(method: string, params: dict<any>)
  const id = server.Request(method, params, (reply) => {
    const outcome = reply->get('error', reply->get('result'))
    if type(outcome) == v:t_dict
      echomsg 'Foretype: ' .. outcome.message
    endif
  })
  if id == 0
    server.Warn('The language server is not running. Open a file first.')
  endif
enddef

def Command(arguments: string)
  const [name, argument] = arguments->matchlist('^\(\S*\)\s*\(.\{-}\)\s*$')[1 : 2]
  if name == '' || name == 'status'
    ShowStatus()
  elseif (name == 'on' || name == 'off') && argument != ''
    g:foretype_enabled = get(g:, 'foretype_enabled', {})->extendnew({[argument]: name == 'on'})
  elseif name == 'on' || name == 'off'
    suggestions.is_off_everywhere = name == 'off'
  elseif name == 'toggle'
    Call('workspace/executeCommand', {command: 'foretype.toggleAskOnly'})
  elseif name == 'model' && argument != ''
    Call('foretype/useModel', {model: argument})
  else
    server.Warn('Choose one of status, on, off, toggle or model NAME.')
  endif
enddef

def Subcommands(..._: list<any>): string
  return "model\noff\non\nstatus\ntoggle"
enddef

command -nargs=* -complete=custom,Subcommands Foretype Command(<q-args>)

augroup foretype
  autocmd!
  autocmd InsertEnter,CursorMovedI,TextChangedI,TextChangedP,CompleteDone * suggestions.OnTyping()
  autocmd BufEnter,FileType,CursorMoved * suggestions.OnResting()
  autocmd ModeChanged i*:[^i]* suggestions.OnResting() # InsertLeave would miss CTRL-C.
  autocmd User ForetypeStarted suggestions.OnResting()
  autocmd BufUnload * server.Close(str2nr(expand('<abuf>')))
  autocmd ColorScheme * highlight default link ForetypeSuggestion NonText
  autocmd VimEnter * MapKeys() # By then the other plugins have mapped theirs.
augroup END
if v:vim_did_enter
  MapKeys()
endif
