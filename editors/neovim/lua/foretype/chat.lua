-- Runs a chat action, from `gra` or from :Foretype explain, document, test, rewrite HOW, or ask QUESTION.
-- The answer opens in a split. There, q cancels or closes it, and Enter applies a change.
local editor = require('foretype.editor')
local edits = require('foretype.edits')

local M = {}

local streams = {} -- A function for each reply that is arriving, by its progress token.

function M.on_progress(failure, params, context)
  if not vim.startswith(tostring(params.token), 'foretype-') then
    return vim.lsp.handlers['$/progress'](failure, params, context)
  elseif streams[params.token] then
    streams[params.token](params.value)
  end
end

local function run_task(task, buffer)
  local client = editor.client(buffer)
  if not client then
    return editor.notify('This buffer has no language server. Open a file first.', vim.log.levels.ERROR)
  end
  local view = vim.api.nvim_create_buf(false, true)
  local window = vim.api.nvim_open_win(view, true, { split = 'below' })
  vim.bo[view].bufhidden = 'wipe'
  local function display(text, title)
    if vim.api.nvim_buf_is_valid(view) then
      vim.api.nvim_buf_set_lines(view, 0, -1, false, vim.split(text, '\n'))
      vim.wo[window][0].winbar = 'Foretype: ' .. title:gsub('%%', '%%%%')
    end
  end
  local written = ''
  task.partialResultToken = 'foretype-' .. view
  streams[task.partialResultToken] = function(piece)
    written = written .. piece.text
    display(written, (piece.status ~= '' and piece.status or 'Writing') .. ' (q cancels)')
  end
  local _, id = client:request('foretype/chat', task, function(failure, reply)
    if not vim.api.nvim_buf_is_valid(view) then
      return
    elseif failure then
      return display(failure.message .. '\n\n' .. written, 'Failed (q closes)')
    end
    local change = reply.change ~= vim.NIL and reply.change
    vim.bo[view].syntax = change and 'diff' or task.task == 'test' and vim.bo[buffer].filetype or 'markdown'
    if not change then
      return display(reply.text, 'Done (q closes)')
    end
    change.buffer = buffer
    display(change.diff, 'Enter applies, q discards. ' .. change.warning)
    vim.keymap.set('n', '<CR>', function()
      if not edits.is_current(change) then
        return display(change.diff, 'The file has changed since you asked, so this was not applied.')
      end
      vim.api.nvim_buf_delete(view, {})
      edits.apply({ change })
    end, { buffer = view })
  end, buffer)
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = view, nowait = true })
  vim.api.nvim_create_autocmd('BufWipeout', {
    buffer = view,
    callback = function()
      streams[task.partialResultToken] = nil
      if id and client.requests[id] then
        client:cancel_request(id)
      end
    end,
  })
end

function M.start(task, buffer)
  if task.task ~= 'rewrite' or task.instruction ~= '' then
    return run_task(task, buffer)
  end
  vim.ui.input({ prompt = 'How should the selection change? ' }, function(instruction)
    if instruction then
      run_task(vim.tbl_extend('force', task, { instruction = instruction }), buffer)
    end
  end)
end

function M.setup()
  vim.lsp.commands['foretype.chatTask'] = function(command, context) M.start(command.arguments[1], context.bufnr) end
end

return M
