vim9script
# Runs the language server, and keeps its copy of each file up to date.

const RESTART_SECONDS = 5

var process: job
var started_at = 0
var last_error_line = ''
var is_initialized = false
var documents: dict<dict<any>> # By buffer number, each has the `uri`, `version` and `tick` that the server knows.
var roots: dict<bool>

# A longer message would ask for Enter.
def OneLine(message: string): string
  return strcharpart('Foretype: ' .. message, 0, v:echospace)
enddef

export def Warn(message: string)
  echohl WarningMsg
  echomsg OneLine(message)
  echohl None
enddef

def Fail(message: string)
  if get(g:, 'foretype_status', {})->get('message') != message
    Warn(message)
  endif
  g:foretype_status = {state: 'error', message: message}
enddef

def OnMessage(_: channel, message: dict<any>)
  var [method, params] = [message->get('method', ''), message->get('params', {})]
  if method == 'foretype/status'
    g:foretype_status = params
    if params->has_key('excluded')
      Warn(params.message)
    elseif params.message =~ '^Downloading' && mode() == 'n'
      echo OneLine(params.message)
    endif
  elseif method == 'foretype/silence'
    g:foretype_silence = params.message
  elseif method == 'window/showMessage'
    Warn(params.message->substitute('^Foretype: ', '', ''))
  endif
enddef

def OnErrorLine(_: channel, line: string)
  last_error_line = line
enddef

def OnExit(_: job, code: number)
  is_initialized = false
  Fail(trim($'The language server has ended, with status {code}. {last_error_line}'))
enddef

def OnInitialized(channel: channel, _: dict<any>)
  is_initialized = true
  channel->ch_sendexpr({method: 'initialized', params: {}})
  doautocmd <nomodeline> User ForetypeStarted
enddef

# Starts the language server if need be, and tells whether it takes requests yet.
export def Start(): bool
  if process != null_job && process->job_status() == 'run'
    return is_initialized
  elseif localtime() < started_at + RESTART_SECONDS
    return false
  endif
  const program = get(g:, 'foretype_executable', 'foretype-lsp')->substitute('^\~\ze[/\\]', '\=$HOME', '')
  if !executable(program)
    Fail($'{program} is not a program. Set g:foretype_executable to the path of foretype-lsp.')
    return false
  endif
  started_at = localtime()
  last_error_line = ''
  is_initialized = false
  documents = {}
  roots = {}
  g:foretype_status = {state: 'loading', message: 'Starting'}
  process = job_start([program], {
    in_mode: 'lsp', out_mode: 'lsp', err_mode: 'nl', noblock: true,
    out_cb: OnMessage, err_cb: OnErrorLine, exit_cb: OnExit,
    stoponexit: '', # It saves its statistics and ends when its input closes.
  })
  const options = {statusNotifications: true, silenceNotifications: true, warmOnOpen: false}
  const params = {processId: getpid(), capabilities: {}, initializationOptions: options}
  process->ch_sendexpr({method: 'initialize', params: params}, {callback: OnInitialized})
  return false
enddef

export def Notify(method: string, params: dict<any>)
  if is_initialized && process->ch_status() == 'open'
    process->ch_sendexpr({method: method, params: params})
  endif
enddef

# Gives the request's id, or 0 if it was not sent. The callback gets the whole reply, with its `result` or `error`.
export def Request(method: string, params: dict<any>, OnReply: func(dict<any>)): number
  if !is_initialized || process->ch_status() != 'open'
    return 0
  endif
  return process->ch_sendexpr({method: method, params: params}, {callback: (_, reply) => OnReply(reply)})->get('id', 0)
enddef

def Uri(path: string): string
  const slashed = has('win32') ? path->tr('\', '/')->substitute('^\ze\a:', '/', '')->substitute('^//', '', '') : path
  var uri = 'file://'
  for index in range(len(slashed))
    const byte = strpart(slashed, index, 1)
    uri ..= char2nr(byte) < 128 && byte =~ '[A-Za-z0-9/._~-]' ? byte : printf('%%%02X', char2nr(byte))
  endfor
  return uri
enddef

# Names the git repository that has this file, so that the server can take context from it.
def AddRoot(path: string)
  var folder = fnamemodify(path, ':h')
  while getftype(folder .. '/.git') == ''
    if folder == fnamemodify(folder, ':h')
      return
    endif
    folder = fnamemodify(folder, ':h')
  endwhile
  if !roots->has_key(folder)
    roots[folder] = true
    const added = [{uri: Uri(folder), name: fnamemodify(folder, ':t')}]
    Notify('workspace/didChangeWorkspaceFolders', {event: {added: added, removed: []}})
  endif
enddef

export def Close(buffer: number)
  if documents->has_key(buffer)
    Notify('textDocument/didClose', {textDocument: {uri: documents->remove(buffer).uri}})
  endif
enddef

# Vim gives a NUL in a line as a line break, and LSP would take a lone CR for one.
def Text(): string
  return getline(1, '$')->map((_, line) => line->tr("\n\r", '  '))->join("\n") .. "\n"
enddef

# Counts UTF-16 code units, as LSP does.
export def Units(text: string): number
  return strchars(text) + text->str2list()->filter((_, code) => code > 0xFFFF)->len()
enddef

# Sends what has changed in the current buffer, and gives the parameters of a request at the cursor.
export def AtCursor(): dict<any>
  const [buffer, path] = [bufnr(), expand('%:p', true)]
  const uri = path == '' ? $'untitled:{buffer}' : Uri(path)
  var document = documents->get(buffer, {})
  if document->get('uri', '') != uri || document.language != &filetype
    Close(buffer)
    if path != ''
      AddRoot(path)
    endif
    document = {uri: uri, language: &filetype, version: 1, tick: b:changedtick}
    documents[buffer] = document
    Notify('textDocument/didOpen', {textDocument: {uri: uri, languageId: &filetype, version: 1, text: Text()}})
  elseif document.tick != b:changedtick
    document->extend({version: document.version + 1, tick: b:changedtick})
    const changes = [{text: Text()}]
    Notify('textDocument/didChange', {textDocument: {uri: uri, version: document.version}, contentChanges: changes})
  endif
  const position = {line: line('.') - 1, character: Units(getline('.')->strpart(0, col('.') - 1))}
  return {textDocument: {uri: uri, version: document.version}, position: position}
enddef
