-- Decides which of Neovim's requests for a suggestion are sent, and makes those that Neovim would not.
local editor = require('foretype.editor')
local ghost_text = require('foretype.ghost_text')
local plan = require('foretype.plan')

local M = {}

local INVOKED = vim.lsp.protocol.InlineCompletionTriggerKind.Invoked
local AUTOMATIC = vim.lsp.protocol.InlineCompletionTriggerKind.Automatic
local steps_wanted -- If set, the user asked for the next request, and wants the alternative this far on.
local has_alternatives = false
local ask_again -- It repeats Neovim's latest request, for the present cursor.

-- After a Tab the next piece is usually ready, but Neovim would wait 200 ms before it asks.
function M.ask_at_once()
  if ask_again and editor.is_inserting() then
    ask_again()
  end
end

-- Neovim asks only automatically, so we mark the requests that the user asked for, and drop those that are off.
function M.adjust(client)
  local request = client.request
  function client:request(method, params, handler, buffer)
    local is_inline = method == 'textDocument/inlineCompletion'
    if (is_inline or method == 'textDocument/copilotInlineEdit') and not editor.is_on(buffer or 0) then
      return false
    elseif not is_inline then
      return request(self, method, params, handler, buffer)
    end
    local steps = steps_wanted
    steps_wanted, has_alternatives = nil, false
    if not plan.allows_ghost_text(steps ~= nil) then
      return false
    end
    params.context.triggerKind = steps and INVOKED or params.context.triggerKind
    ask_again = function()
      local now = vim.lsp.util.make_position_params(0, 'utf-16')
      now.context = { triggerKind = AUTOMATIC }
      return buffer == vim.api.nvim_get_current_buf() and self:request(method, now, handler, buffer)
    end
    local row, column = unpack(vim.api.nvim_win_get_cursor(0))
    return request(self, method, params, function(failure, result, context)
      result = plan.allows_ghost_text() and result or nil
      handler(failure, result, context)
      if result and buffer == vim.api.nvim_get_current_buf() then
        local is_alone = #vim.lsp.get_clients({ bufnr = buffer, method = method }) == 1
        -- Beside a second server's items we cannot tell which one Neovim shows, and keep none.
        ghost_text.offer(is_alone and result.items or {}, row - 1, column)
      end
      has_alternatives = steps ~= nil and failure == nil
      if has_alternatives and steps ~= 0 then
        ghost_text.select(buffer, steps)
      end
    end, buffer)
  end
end

function M.ask(steps)
  if steps ~= 0 and has_alternatives then
    return ghost_text.select(0, steps)
  end
  steps_wanted = editor.is_on(0) and steps or nil
  plan.allows_ghost_text(true)
  vim.api.nvim_exec_autocmds('CursorMovedI', { buffer = 0, modeline = false })
end

return M
