-- `:checkhealth foretype`. It must load in a Neovim that is too old for the rest of the plugin.
local M = {}

local VERSION_TIMEOUT_MS = 20000

local function check_program(install)
  local program, cure = install.program()
  local command = vim.tbl_get(vim.lsp.config.foretype or {}, 'cmd') -- The user may have changed it.
  if type(command) == 'table' and vim.fn.executable(command[1]) == 1 then
    program = command[1]
  end
  if not program then
    return vim.health.error(cure)
  end
  local has_run, result = pcall(function() return vim.system({ program, '--version' }):wait(VERSION_TIMEOUT_MS) end)
  local version = has_run and result.code == 0 and result.stdout:match('^foretype (%S+)')
  if not version then
    local output = vim.trim(has_run and (result.stderr or '') or result):match('[^\n]*$')
    vim.health.error(('%s does not run. %s'):format(program, output), 'Install Foretype again.')
  elseif version ~= install.VERSION then
    vim.health.warn(
      ('This plugin is version %s, but %s is version %s.'):format(install.VERSION, program, version),
      'Upgrade the older one. The lines that `foretype setup neovim` prints always load the matching plugin.'
    )
  else
    vim.health.ok(('%s is version %s, like this plugin.'):format(program, version))
  end
end

local function check_server(install)
  local status, client = vim.g.foretype_status, vim.lsp.get_clients({ name = 'foretype' })[1]
  local running = client and vim.tbl_get(client, 'server_info', 'version')
  if running and running ~= install.VERSION then
    vim.health.warn(('The running language server is version %s.'):format(running), 'Restart Neovim after an upgrade.')
  end
  if status and status.state == 'error' then
    local advice = { 'Run `foretype doctor` in a shell.', 'The log is ' .. vim.lsp.log.get_filename() }
    vim.health.error(status.message, advice)
  elseif not client then
    vim.health.info('The language server is not running. It starts when you open a file that has a file type.')
  elseif not status or status.state == 'loading' then
    vim.health.info('The model is not ready yet: ' .. (status and status.message or 'Starting'))
  elseif status.excluded then
    vim.health.warn(status.message)
  else
    vim.health.ok('The model is ready: ' .. status.message)
  end
  if (vim.g.foretype_silence or '') ~= '' then
    vim.health.info(vim.g.foretype_silence)
  end
end

local function check_buffers(editor)
  local off = {}
  for _, buffer in ipairs(vim.lsp.get_clients({ name = 'foretype' })[1] and vim.api.nvim_list_bufs() or {}) do
    if editor.client(buffer) and not editor.is_on(buffer) then
      off[vim.bo[buffer].filetype] = true
    end
  end
  if editor.is_off_everywhere then
    vim.health.warn('Suggestions are turned off.', 'Run :Foretype on')
  else
    for language in vim.spairs(off) do
      vim.health.info(('Suggestions are off for %s. :Foretype on %s turns them on.'):format(language, language))
    end
  end
end

-- Completion plugins often map Tab in each buffer, and the current buffer is only the health report.
local function check_tab(editor)
  if vim.fn.hasmapto('<Plug>(foretype-accept)', 'i') == 1 then
    return vim.health.ok('Your own key accepts a suggestion.')
  end
  local mappings = vim.api.nvim_get_keymap('i')
  for _, buffer in ipairs(vim.tbl_filter(editor.client, vim.api.nvim_list_bufs())) do
    vim.list_extend(mappings, vim.api.nvim_buf_get_keymap(buffer, 'i'))
  end
  local tabs = vim.tbl_filter(function(mapping) return mapping.lhsraw == '\t' end, mappings)
  local other = vim.iter(tabs):find(function(mapping) return not vim.startswith(mapping.desc or '', 'Foretype:') end)
  local advice = "Give Foretype another key: vim.keymap.set('i', '<C-l>', '<Plug>(foretype-accept)')"
  if other then
    local owner = other.desc or other.rhs or debug.getinfo(other.callback, 'S').short_src
    vim.health.warn(('Something else has mapped Tab (%s), so it may not accept a suggestion.'):format(owner), advice)
  elseif #tabs == 0 then
    vim.health.warn('Tab is not mapped, so it does not accept a suggestion.', advice)
  else
    vim.health.ok('Tab accepts a suggestion.')
  end
end

function M.check()
  vim.health.start('Install')
  if vim.fn.has('nvim-0.12') == 0 then
    return vim.health.error('Foretype needs Neovim 0.12 or later.', 'Upgrade Neovim.')
  end
  local editor, install = require('foretype.editor'), require('foretype.install')
  vim.health.ok('The plugin is in ' .. install.FOLDER)
  if install.pasted_copy() then
    vim.health.warn(install.pasted_copy())
  end
  check_program(install)

  vim.health.start('Suggestions')
  check_server(install)
  check_buffers(editor)
  check_tab(editor)
end

return M
