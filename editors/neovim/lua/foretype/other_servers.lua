-- Passes Foretype's questions on to the buffer's other language servers, and their answers and problems back.
local editor = require('foretype.editor')

local M = {}

local MAX_RESOLVED = 8 -- A fix's edit may be worked out only when it is asked for.

local function position_in(buffer, row, column, encoding)
  local line = vim.api.nvim_buf_get_lines(buffer, row, row + 1, false)[1] or ''
  return { line = row, character = vim.str_utfindex(line, encoding, column, false) }
end

local function ask_for_fixes(client, buffer, params, finish)
  local row, column = editor.byte_place(buffer, params.position)
  local problems = {}
  for _, problem in ipairs(vim.diagnostic.get(buffer, { lnum = row })) do
    if problem.lnum == row and problem.col == column then
      problems[#problems + 1] = vim.tbl_get(problem, 'user_data', 'lsp')
    end
  end
  if #problems == 0 then
    return finish()
  end
  local context = { diagnostics = problems, only = { 'quickfix' } }
  local asked = { textDocument = { uri = params.uri }, range = problems[1].range, context = context }
  client:request(params.method, asked, function(failure, actions)
    actions = not failure and actions or {}
    local function resolve(index)
      if index > math.min(#actions, MAX_RESOLVED) or not client:supports_method('codeAction/resolve', buffer) then
        return finish({ actions = actions }, #actions == 0)
      elseif actions[index].edit or type(actions[index].command) == 'string' then
        return resolve(index + 1)
      end
      client:request('codeAction/resolve', actions[index], function(_, resolved)
        actions[index] = resolved or actions[index]
        resolve(index + 1)
      end, buffer)
    end
    resolve(1)
  end, buffer)
end

local function ask_for_locations(client, buffer, params, finish)
  local position = params.position
  if params.uri == params.textDocument.uri then
    local row, column = editor.byte_place(buffer, position)
    position = position_in(buffer, row, column, client.offset_encoding)
  end
  local asked = { textDocument = { uri = params.uri }, position = position, context = { includeDeclaration = true } }
  client:request(params.method, asked, function(failure, found)
    found = found and (found.uri and { found } or found) or {}
    finish(not failure and { locations = found } or nil, #found == 0)
  end, buffer)
end

-- The first server that has something to say answers, so that one which hangs holds up no other.
function M.answer(params)
  local buffer, waiting = vim.uri_to_bufnr(params.textDocument.uri), coroutine.running()
  local clients = vim.lsp.get_clients({ bufnr = buffer, method = params.method })
  clients = vim.tbl_filter(function(client) return client.name ~= 'foretype' end, clients)
  if
    #clients == 0
    or not editor.wants_edits(buffer)
    or vim.lsp.util.buf_versions[buffer] ~= params.textDocument.version
  then
    return vim.NIL
  end
  local unanswered, best = #clients, vim.NIL
  for _, client in ipairs(clients) do
    local ask_client = params.method == 'textDocument/codeAction' and ask_for_fixes or ask_for_locations
    local function finish(reply, is_empty)
      best = reply and vim.tbl_extend('error', reply, { encoding = client.offset_encoding }) or best
      unanswered = reply and not is_empty and math.min(0, unanswered - 1) or unanswered - 1
      if unanswered == 0 then
        coroutine.resume(waiting, best)
      end
    end
    ask_client(client, buffer, params, vim.schedule_wrap(finish))
  end
  return coroutine.yield()
end

function M.setup()
  editor.on('DiagnosticChanged', function(event)
    if event.buf == vim.api.nvim_get_current_buf() and editor.wants_edits(event.buf) then
      local problems = vim.tbl_map(function(problem)
        local first = position_in(event.buf, problem.lnum, problem.col, 'utf-16')
        local last = position_in(event.buf, problem.end_lnum, problem.end_col, 'utf-16')
        return { range = { start = first, ['end'] = last }, severity = problem.severity, message = problem.message }
      end, vim.diagnostic.get(event.buf))
      local document = { uri = vim.uri_from_bufnr(event.buf), version = vim.lsp.util.buf_versions[event.buf] }
      editor.client(event.buf):notify('foretype/problems', { textDocument = document, problems = problems })
    end
  end)
end

return M
