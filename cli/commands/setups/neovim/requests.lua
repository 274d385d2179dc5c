
local is_off_everywhere = false

-- To start with some off, set for example: vim.g.foretype_enabled = { ['*'] = true, markdown = false }
local function is_on(buffer)
  local enabled = vim.g.foretype_enabled or {}
  local own = enabled[vim.bo[buffer].filetype]
  return not is_off_everywhere and (own or (own == nil and enabled['*'] ~= false))
end

local INVOKED = vim.lsp.protocol.InlineCompletionTriggerKind.Invoked
local steps_wanted -- If set, the user asked for the next request, and wants the alternative this far on.
local has_alternatives = false
local allows_ghost_text -- The next edits define this function, further down. It is false while a plan has the Tab key.

-- Neovim asks only automatically, so we mark the requests that the user asked for, and drop those that are off.
local function adjust_requests(client)
  local request = client.request
  function client:request(method, params, handler, buffer)
    local is_inline = method == 'textDocument/inlineCompletion'
    if (is_inline or method == 'textDocument/copilotInlineEdit') and not is_on(buffer or 0) then
      return false
    elseif not is_inline then
      return request(self, method, params, handler, buffer)
    end
    local steps = steps_wanted
    steps_wanted, has_alternatives = nil, false
    if not allows_ghost_text(steps ~= nil) then
      return false
    end
    params.context.triggerKind = steps and INVOKED or params.context.triggerKind
    return request(self, method, params, function(failure, result, context)
      handler(failure, allows_ghost_text() and result or nil, context)
      has_alternatives = steps ~= nil and failure == nil
      if has_alternatives and steps ~= 0 then
        vim.lsp.inline_completion.select({ bufnr = buffer, count = steps })
      end
    end, buffer)
  end
end

local function ask(steps)
  if steps ~= 0 and has_alternatives then
    return vim.lsp.inline_completion.select({ count = steps })
  end
  steps_wanted = is_on(0) and steps or nil
  allows_ghost_text(true)
  vim.api.nvim_exec_autocmds('CursorMovedI', { buffer = 0, modeline = false })
end

vim.keymap.set('i', '<M-Bslash>', function() ask(0) end, { desc = 'Ask for a suggestion now' })
vim.keymap.set('i', '<M-]>', function() ask(1) end, { desc = 'Show the next alternative' })
vim.keymap.set('i', '<M-[>', function() ask(-1) end, { desc = 'Show the previous alternative' })
