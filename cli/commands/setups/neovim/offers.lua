local function client_of(buffer)
  return vim.lsp.get_clients({ bufnr = buffer, name = 'foretype' })[1]
end

-- An offered edit is for one version of one buffer, and is applied to no other.
local function is_current(edit)
  return vim.api.nvim_buf_is_loaded(edit.buffer) and vim.lsp.util.buf_versions[edit.buffer] == edit.textDocument.version
end

local function end_undo_step(buffer)
  vim.api.nvim_buf_call(buffer, function() vim.cmd('let &l:undolevels = &l:undolevels') end)
end

-- Applies the edits as one undo step in each of their buffers.
local function apply(edits)
  local by_buffer = vim.defaulttable(function() return {} end)
  for _, edit in ipairs(edits) do
    table.insert(by_buffer[edit.buffer], { range = edit.range, newText = edit.text })
  end
  for buffer, changes in pairs(by_buffer) do
    end_undo_step(buffer)
    vim.lsp.util.apply_text_edits(changes, buffer, 'utf-16')
    end_undo_step(buffer)
  end
end
