local function client_of(buffer)
  return vim.lsp.get_clients({ bufnr = buffer, name = 'foretype' })[1]
end

-- An offered edit is for one version of one buffer, and is applied to no other.
local function is_current(edit)
  return vim.api.nvim_buf_is_loaded(edit.buffer) and vim.lsp.util.buf_versions[edit.buffer] == edit.textDocument.version
end

local function apply(edit)
  vim.api.nvim_buf_call(edit.buffer, function()
    vim.cmd('let &l:undolevels = &l:undolevels') -- This begins a new undo step.
  end)
  vim.lsp.util.apply_text_edits({ { range = edit.range, newText = edit.text } }, edit.buffer, 'utf-16')
end
