-- Checks and applies the edits that the language server offers, for a plan or a chat action.
local editor = require('foretype.editor')

local M = {}

-- An offered edit is for one version of one buffer. One for a file that was not open names the lines that it is for.
function M.is_current(edit)
  if not vim.api.nvim_buf_is_loaded(edit.buffer) then
    return edit.lines ~= nil and vim.api.nvim_buf_is_valid(edit.buffer)
  elseif edit.lines then
    local first, last = edit.range.start.line, edit.range['end'].line
    return vim.deep_equal(edit.lines, vim.api.nvim_buf_get_lines(edit.buffer, first, last + 1, false))
  end
  return vim.lsp.util.buf_versions[edit.buffer] == edit.textDocument.version
end

-- Loads the edits' files, and tells whether all the edits still fit. Foretype hears of a file before it changes.
function M.load(edits)
  local client = editor.client(0)
  for _, edit in ipairs(edits) do
    if client and edit.lines and vim.api.nvim_buf_is_valid(edit.buffer) then
      vim.fn.bufload(edit.buffer)
      vim.bo[edit.buffer].buflisted = true
      vim.lsp.buf_attach_client(edit.buffer, client.id)
    end
  end
  return vim.iter(edits):all(function(edit) return M.is_current(edit) and vim.bo[edit.buffer].modifiable end)
end

local function end_undo_step(buffer)
  vim.api.nvim_buf_call(buffer, function() vim.cmd('let &l:undolevels = &l:undolevels') end)
end

-- Neovim undoes in one buffer only. So until the next change, this key does its work in all of these buffers.
local function share_key(key, command, buffers, afterwards)
  local own, ticks, hidden = vim.api.nvim_get_current_buf(), {}, vim.fn.maparg(key, 'n', false, true)
  for _, buffer in ipairs({ own, unpack(buffers) }) do
    ticks[buffer] = vim.b[buffer].changedtick
  end
  local function is_unchanged(buffer)
    return vim.api.nvim_buf_is_loaded(buffer) and vim.b[buffer].changedtick == ticks[buffer]
  end
  vim.keymap.set('n', key, function()
    local count = vim.v.count1
    vim.keymap.del('n', key, { buffer = own })
    if hidden.buffer == 1 then
      vim.fn.mapset(hidden)
    end
    if not is_unchanged(own) then
      return vim.api.nvim_feedkeys(count .. vim.keycode(key), 'mi', false)
    end
    local unchanged = vim.tbl_filter(is_unchanged, buffers)
    for _, buffer in ipairs(unchanged) do
      vim.api.nvim_buf_call(buffer, function() vim.cmd('silent ' .. command) end)
    end
    afterwards(unchanged)
  end, { buffer = own })
end

local function share_undo(buffers)
  share_key('u', 'undo', buffers, function(undone) share_key('<C-r>', 'redo', undone, share_undo) end)
end

-- Applies the edits as one undo step.
function M.apply(edits)
  local by_buffer = vim.defaulttable(function() return {} end)
  for _, edit in ipairs(edits) do
    table.insert(by_buffer[edit.buffer], { range = edit.range, newText = edit.text })
  end
  for buffer, changes in pairs(by_buffer) do
    end_undo_step(buffer)
    vim.lsp.util.apply_text_edits(changes, buffer, 'utf-16')
    end_undo_step(buffer)
  end
  local buffers = vim.tbl_keys(by_buffer)
  if vim.iter(buffers):any(function(buffer) return buffer ~= vim.api.nvim_get_current_buf() end) then
    share_undo(buffers)
  end
end

return M
