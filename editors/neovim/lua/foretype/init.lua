-- Starts Foretype's language server, and connects the other modules to it. plugin/foretype.lua calls `setup`.
local chat = require('foretype.chat')
local commands = require('foretype.commands')
local editor = require('foretype.editor')
local ghost_text = require('foretype.ghost_text')
local install = require('foretype.install')
local keys = require('foretype.keys')
local other_servers = require('foretype.other_servers')
local plan = require('foretype.plan')
local requests = require('foretype.requests')

local M = {}

local function on_status(_, status)
  vim.g.foretype_status = status
  if status.excluded then
    editor.echo(status.message, true)
  end
end

local function configure_client(program)
  vim.lsp.config('foretype', {
    cmd = { program },
    on_init = requests.adjust,
    on_exit = function(code)
      local message = ('The language server ended with status %d. Run :checkhealth foretype.'):format(code)
      if code ~= 0 then
        vim.schedule(function() vim.g.foretype_status = { state = 'error', message = message } end)
      end
    end,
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
      ['foretype/status'] = on_status,
      ['foretype/silence'] = function(_, silence) vim.g.foretype_silence = silence.message end,
      ['foretype/ask'] = function(_, params) return other_servers.answer(params) end,
      ['foretype/planChanged'] = plan.on_changed,
      ['$/progress'] = chat.on_progress,
    },
  })
end

-- The model reads the file while you still look at it, and other language servers are asked about the name there.
local function report_cursor()
  local cursor_tick
  editor.on({ 'BufEnter', 'CursorMoved', 'CursorMovedI', 'InsertEnter', 'LspAttach' }, function(event)
    local is_typing = event.event == 'CursorMovedI' and cursor_tick ~= vim.b.changedtick
    cursor_tick = vim.b.changedtick
    if editor.is_on(0) and not is_typing and editor.client(0) then
      editor.client(0):notify('foretype/cursor', vim.lsp.util.make_position_params(0, 'utf-16'))
    end
  end)
end

-- Neovim has no place for a server's progress unless a plugin gives it one.
local function show_downloads()
  editor.on('LspProgress', function(event)
    local value = event.data.params.value
    if value.title == 'Foretype' and vim.startswith(value.message or '', 'Downloading') then
      editor.echo(value.message, false)
    end
  end)
end

local is_set_up = false

-- A plugin manager may call this too, so a second call does nothing.
function M.setup()
  if is_set_up then
    return
  end
  is_set_up = true
  install.pasted_copy() -- It can be recognised only before its configuration is replaced.
  vim.api.nvim_create_augroup('foretype', {})
  local program, cure = install.program()
  configure_client(program or 'foretype-lsp')
  report_cursor()
  show_downloads()
  for _, module in ipairs({ ghost_text, other_servers, plan, chat, commands, keys }) do
    module.setup()
  end
  if program then
    vim.lsp.enable('foretype')
    vim.lsp.inline_completion.enable()
  else
    vim.g.foretype_status = { state = 'error', message = cure }
  end
  vim.schedule(function() -- By then the rest of the user's configuration has run.
    local problem = install.pasted_copy() or (not program and cure)
    return problem and editor.notify(problem, vim.log.levels.WARN)
  end)
end

return M
