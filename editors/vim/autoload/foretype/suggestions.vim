vim9script
# Asks for suggestions as the user types, and keeps the alternatives.

import './ghost_text.vim'
import './server.vim'

const [TYPING_PAUSE_MS, CURSOR_PAUSE_MS] = [40, 300]
const [INVOKED, AUTOMATIC] = [1, 2] # LSP's InlineCompletionTriggerKind

export var is_off_everywhere = false
var timer = 0
var request_id = 0
var items: list<dict<any>>
var shown_index = 0
var alternatives_at: list<number> # where the user asked for them

export def IsOn(): bool
  var enabled = get(g:, 'foretype_enabled', {})
  return !is_off_everywhere && &buftype == '' && &filetype != '' && !!enabled->get(&filetype, enabled->get('*', true))
enddef

def Place(): list<number>
  return [bufnr(), b:changedtick, line('.'), col('.')]
enddef

def IsInserting(): bool
  return mode() == 'i'
enddef

def ShowItem(index: number)
  if items->empty()
    ghost_text.Clear()
    return
  endif
  shown_index = (index + len(items)) % len(items)
  var item = items[shown_index]
  const units = item.range.end.character - item.range.start.character
  var replaced = getline('.')->strpart(col('.') - 1)->strcharpart(0, units)
  while server.Units(replaced) > units
    replaced = replaced[: -2]
  endwhile
  ghost_text.Show(item.insertText, replaced, len(items) > 1 ? $' ({shown_index + 1}/{len(items)})' : '')
enddef

def CancelRequest()
  timer_stop(timer)
  if request_id != 0
    server.Notify('$/cancelRequest', {id: request_id})
  endif
  request_id = 0
enddef

def Request(trigger: number, index: number)
  CancelRequest()
  if !IsInserting() || !IsOn() || !server.Start()
    return
  endif
  const place = Place()
  const formatting = {tabSize: shiftwidth(), insertSpaces: !!&expandtab}
  const params = server.AtCursor()->extend({context: {triggerKind: trigger}, formattingOptions: formatting})
  request_id = server.Request('textDocument/inlineCompletion', params, (reply) => {
    if reply.id != request_id
      return
    endif
    request_id = 0
    if reply->has_key('result') && place == Place() && IsInserting()
      items = reply.result.items
      alternatives_at = trigger == INVOKED ? place : []
      ShowItem(index)
    endif
  })
enddef

# Asks now, or goes this many steps through the alternatives.
export def Ask(steps: number)
  if steps != 0 && alternatives_at == Place()
    ShowItem(shown_index + steps)
  else
    Request(INVOKED, steps)
  endif
enddef

export def Accept(pattern: string)
  if ghost_text.Missing() != '' && ghost_text.Accept(pattern)
    server.Request('workspace/executeCommand', items[shown_index].command, (_) => {
    })
  endif
enddef

# The model reads the file while the user is still looking at it.
def ReportCursor()
  if IsOn() && server.Start()
    const params = server.AtCursor()
    server.Notify('textDocument/didFocus', params)
    server.Notify('foretype/cursor', params)
  endif
enddef

var seen_at: list<number>

export def OnTyping()
  ghost_text.Draw()
  if seen_at != Place() # One key raises two events.
    seen_at = Place()
    timer_stop(timer)
    timer = timer_start(TYPING_PAUSE_MS, (_) => Request(AUTOMATIC, 0))
  endif
enddef

export def OnResting()
  seen_at = []
  CancelRequest()
  ghost_text.Clear()
  timer = timer_start(CURSOR_PAUSE_MS, (_) => IsInserting() ? Request(AUTOMATIC, 0) : ReportCursor())
enddef
