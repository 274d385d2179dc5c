-- What the other modules share: the language server's client, where Foretype is on, and the autocommand group.
local M = {}

M.is_off_everywhere = false

function M.client(buffer) return vim.lsp.get_clients({ bufnr = buffer, name = 'foretype' })[1] end

function M.is_on(buffer)
  local enabled = vim.g.foretype_enabled or {}
  local own = enabled[vim.bo[buffer].filetype]
  if own == nil then
    own = enabled['*']
  end
  return not M.is_off_everywhere and own ~= false and own ~= 0 -- Vim script writes false as 0.
end

function M.wants_edits(buffer)
  return M.client(buffer) and M.is_on(buffer) and vim.g.foretype_next_edits ~= false and vim.g.foretype_next_edits ~= 0
end

function M.is_inserting() return vim.startswith(vim.fn.mode(), 'i') end

-- Listens in one buffer, or in all if none is given.
function M.on(events, callback, buffer)
  -- Neovim would delete an autocommand whose callback returned true.
  local options = { group = 'foretype', buffer = buffer, callback = function(event) callback(event) end }
  vim.api.nvim_create_autocmd(events, options)
end

function M.echo(message, is_kept)
  vim.api.nvim_echo({ { ('Foretype: ' .. message):sub(1, vim.v.echospace) } }, is_kept, {})
end

function M.notify(message, level) vim.notify('Foretype: ' .. message, level) end

-- Turns an LSP position into a row and a byte column.
function M.byte_place(buffer, position)
  local line = vim.api.nvim_buf_get_lines(buffer, position.line, position.line + 1, false)[1] or ''
  return position.line, vim.str_byteindex(line, 'utf-16', position.character, false)
end

return M
