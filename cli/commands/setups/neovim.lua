-- Foretype for Neovim 0.12 or later. Save this as plugin/foretype.lua in your configuration folder:
--   mkdir -p ~/.config/nvim/plugin && foretype setup neovim > ~/.config/nvim/plugin/foretype.lua
-- In insert mode: Tab accepts the ghost text, Alt-Right its next word, and Alt-Down its next line.
-- Alt-\ asks now, and Alt-] and Alt-[ go through the alternatives. :Foretype says why there is no suggestion.

local group = vim.api.nvim_create_augroup('foretype', {})

local function on(events, callback)
  -- Neovim would delete an autocommand whose callback returned true.
  vim.api.nvim_create_autocmd(events, { group = group, callback = function(event) callback(event) end })
end

local function client_of(buffer) return vim.lsp.get_clients({ bufnr = buffer, name = 'foretype' })[1] end

local function is_inserting() return vim.startswith(vim.fn.mode(), 'i') end

local function echo(message, is_kept)
  vim.api.nvim_echo({ { ('Foretype: ' .. message):sub(1, vim.v.echospace) } }, is_kept, {})
end

-- include: neovim/requests.lua

local streams = {} -- A function for each chat reply that is arriving, by its progress token.
vim.lsp.config('foretype', {
  cmd = { PROGRAM },
  on_init = adjust_requests,
  root_markers = { '.git' },
  init_options = {
    statusNotifications = true,
    silenceNotifications = true,
    warmOnOpen = false, -- `foretype/cursor` does that, and skips the languages that are turned off.
    mayReplace = true,
    editsOtherFiles = true,
    showsPlans = true,
    finishesRefactors = true,
    asksForInstruction = true,
  },
  handlers = {
    -- Says why a file gets no suggestions. A status line can show vim.g.foretype_status.message.
    ['foretype/status'] = function(_, status)
      vim.g.foretype_status = status
      if status.excluded then
        echo(status.message, true)
      end
    end,
    ['foretype/silence'] = function(_, silence) vim.g.foretype_silence = silence.message end,
    ['$/progress'] = function(failure, params, context)
      if not vim.startswith(tostring(params.token), 'foretype-') then
        return vim.lsp.handlers['$/progress'](failure, params, context)
      elseif streams[params.token] then
        streams[params.token](params.value)
      end
    end,
  },
})

-- The model reads the file while you are still looking at it, and other language servers are asked about the name there.
local cursor_tick
on({ 'BufEnter', 'CursorMoved', 'CursorMovedI', 'InsertEnter', 'LspAttach' }, function(event)
  local is_typing = event.event == 'CursorMovedI' and cursor_tick ~= vim.b.changedtick
  cursor_tick = vim.b.changedtick
  if is_on(0) and not is_typing and client_of(0) then
    client_of(0):notify('foretype/cursor', vim.lsp.util.make_position_params(0, 'utf-16'))
  end
end)

-- include: neovim/completions.lua

-- include: neovim/offers.lua

-- include: neovim/plan_view.lua

-- include: neovim/facts.lua

-- include: neovim/next_edit.lua

-- include: neovim/tasks.lua

-- include: neovim/commands.lua

vim.lsp.enable('foretype')
vim.lsp.inline_completion.enable()
