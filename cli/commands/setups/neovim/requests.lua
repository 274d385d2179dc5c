local is_off_everywhere = false

-- To start with some off, set for example: vim.g.foretype_enabled = { ['*'] = true, markdown = false }
local function is_on(buffer)
  local enabled = vim.g.foretype_enabled or {}
  local own = enabled[vim.bo[buffer].filetype]
  return not is_off_everywhere and (own or (own == nil and enabled['*'] ~= false))
end

local INVOKED = vim.lsp.protocol.InlineCompletionTriggerKind.Invoked
local AUTOMATIC = vim.lsp.protocol.InlineCompletionTriggerKind.Automatic
local steps_wanted -- If set, the user asked for the next request, and wants the alternative this far on.
local has_alternatives = false
local allows_ghost_text -- The next edits define this function, further down. It is false while a plan has the Tab key.
local redraw_ghost_text -- This one is defined further down too.
local items, shown_item = {}, nil
local ask_again -- It repeats Neovim's latest request, for the present cursor.

-- Notes which of our items Neovim is showing. Beside a second server's items we cannot tell, and keep none.
local function show_item(index)
  shown_item = items[index]
  if shown_item then
    shown_item.index = index
    shown_item.counter = #items > 1 and (' (%d/%d)'):format(index, #items) or nil
  end
  redraw_ghost_text()
end

local function select_alternative(buffer, steps)
  vim.lsp.inline_completion.select({ bufnr = buffer, count = steps })
  show_item(shown_item and (shown_item.index + steps - 1) % #items + 1)
end

-- After a Tab the next piece is usually ready, but Neovim would wait 200 ms before it asks.
local function ask_at_once()
  if ask_again and is_inserting() then
    ask_again()
  end
end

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
    ask_again = function()
      local now = vim.lsp.util.make_position_params(0, 'utf-16')
      now.context = { triggerKind = AUTOMATIC }
      return buffer == vim.api.nvim_get_current_buf() and self:request(method, now, handler, buffer)
    end
    local row, column = unpack(vim.api.nvim_win_get_cursor(0))
    return request(self, method, params, function(failure, result, context)
      result = allows_ghost_text() and result or nil
      handler(failure, result, context)
      if result and buffer == vim.api.nvim_get_current_buf() then
        local is_alone = #vim.lsp.get_clients({ bufnr = buffer, method = method }) == 1
        items = is_alone and vim.deepcopy(result.items) or {}
        for _, item in ipairs(items) do
          item.made_at = { row - 1, column }
        end
        show_item(1)
      end
      has_alternatives = steps ~= nil and failure == nil
      if has_alternatives and steps ~= 0 then
        select_alternative(buffer, steps)
      end
    end, buffer)
  end
end

local function ask(steps)
  if steps ~= 0 and has_alternatives then
    return select_alternative(0, steps)
  end
  steps_wanted = is_on(0) and steps or nil
  allows_ghost_text(true)
  vim.api.nvim_exec_autocmds('CursorMovedI', { buffer = 0, modeline = false })
end

vim.keymap.set('i', '<M-Bslash>', function() ask(0) end, { desc = 'Ask for a suggestion now' })
vim.keymap.set('i', '<M-]>', function() ask(1) end, { desc = 'Show the next alternative' })
vim.keymap.set('i', '<M-[>', function() ask(-1) end, { desc = 'Show the previous alternative' })
