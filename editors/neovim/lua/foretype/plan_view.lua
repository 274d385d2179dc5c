-- Draws a plan's next place and a hint, and borrows the keys that the hint names.
local editor = require('foretype.editor')

local M = {}

local edit_space = vim.api.nvim_create_namespace('foretype.edit')
local drawn_in, borrowed = {}, {}

local function mark(buffer, row, column, options)
  drawn_in[buffer] = true
  vim.api.nvim_buf_set_extmark(buffer, edit_space, row, column, options)
end

function M.draw_place(edit)
  if not vim.api.nvim_buf_is_loaded(edit.buffer) then
    return
  end
  local row, column = editor.byte_place(edit.buffer, edit.range.start)
  local end_row, end_column = editor.byte_place(edit.buffer, edit.range['end'])
  local lines = vim.tbl_map(function(line) return { { line, 'DiffAdd' } } end, vim.split(edit.text, '\r?\n'))
  mark(edit.buffer, row, column, { end_row = end_row, end_col = end_column, hl_group = 'DiffDelete' })
  local first = table.remove(lines, 1)
  mark(edit.buffer, end_row, end_column, { virt_text = first, virt_text_pos = 'inline', virt_lines = lines })
end

function M.draw_hint(text)
  mark(vim.api.nvim_get_current_buf(), vim.fn.line('.') - 1, 0, { virt_text = { { text, 'Comment' } } })
end

function M.borrow(modes, key, action)
  for mode in modes:gmatch('.') do
    local hidden = vim.fn.maparg(key, mode, false, true)
    table.insert(borrowed, { buffer = vim.api.nvim_get_current_buf(), mode = mode, key = key, hidden = hidden })
    vim.keymap.set(mode, key, action, { buffer = 0, nowait = true, desc = 'Foretype: a key of the plan' })
  end
end

-- Removes all that was drawn, and gives the keys back.
function M.erase()
  for buffer in pairs(drawn_in) do
    pcall(vim.api.nvim_buf_clear_namespace, buffer, edit_space, 0, -1) -- The buffer may be gone.
  end
  for _, map in ipairs(borrowed) do
    if pcall(vim.keymap.del, map.mode, map.key, { buffer = map.buffer }) and map.hidden.buffer == 1 then
      vim.api.nvim_buf_call(map.buffer, function() vim.fn.mapset(map.hidden) end)
    end
  end
  drawn_in, borrowed = {}, {}
end

return M
