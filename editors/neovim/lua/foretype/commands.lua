-- The :Foretype command.
local chat = require('foretype.chat')
local editor = require('foretype.editor')

local M = {}

local function show_status()
  local status = vim.g.foretype_status or { state = 'loading', message = 'Starting' }
  local cure = editor.is_off_everywhere and ':Foretype on' or ':Foretype on ' .. vim.bo.filetype
  local silence = not editor.is_on(0) and ('Off here. %s turns it on.'):format(cure) or vim.g.foretype_silence or ''
  editor.notify(vim.trim(('%s: %s\n%s'):format(status.state, status.message, silence)))
end

local function turn(is_enabled, language)
  if language then
    vim.g.foretype_enabled = vim.tbl_extend('force', vim.g.foretype_enabled or {}, { [language] = is_enabled })
  else
    editor.is_off_everywhere = not is_enabled
  end
end

local function call(method, params, on_result)
  local client = vim.lsp.get_clients({ name = 'foretype' })[1]
  if not client then
    return editor.notify('Open a file first.', vim.log.levels.WARN)
  end
  client:request(method, params, function(failure, result)
    if failure then
      return editor.notify(failure.message, vim.log.levels.WARN)
    end
    on_result(result)
  end)
end

local function use_model(name)
  if name then
    return call('foretype/useModel', { model = name }, function(result) editor.notify(result.message) end)
  end
  call('foretype/models', vim.empty_dict(), function(result)
    local function label(model) return ('%s (%s)'):format(model.name, model.description) end
    local function choose(model) return model and use_model(model.name) end
    vim.ui.select(result.models, { prompt = 'Model', format_item = label }, choose)
  end)
end

local subcommands = {
  status = show_status,
  on = function(language) turn(true, language) end,
  off = function(language) turn(false, language) end,
  model = use_model,
  toggle = function()
    call('workspace/executeCommand', { command = 'foretype.toggleAskOnly' }, function() end)
  end,
}

for _, name in ipairs({ 'ask', 'document', 'explain', 'rewrite', 'test' }) do
  subcommands[name] = function(instruction, command)
    local task = { task = name, instruction = instruction or '' }
    local first, last = { line = command.line1 - 1, character = 0 }, { line = command.line2, character = 0 }
    if command.range == 0 then -- The server takes an empty range for the function around it.
      first = vim.lsp.util.make_position_params(0, 'utf-16').position
      last = first
    end
    if command.range > 0 or name ~= 'ask' then
      task.textDocument, task.range = vim.lsp.util.make_text_document_params(0), { start = first, ['end'] = last }
    end
    chat.start(task, vim.api.nvim_get_current_buf())
  end
end

function M.setup()
  local names = vim.fn.sort(vim.tbl_keys(subcommands))
  vim.api.nvim_create_user_command('Foretype', function(command)
    local name, argument = command.args:match('^(%S*)%s*(.-)%s*$')
    local run = subcommands[name == '' and 'status' or name]
    if not run then
      return editor.notify('Choose one of ' .. table.concat(names, ', '), vim.log.levels.ERROR)
    end
    run(argument ~= '' and argument or nil, command)
  end, { nargs = '*', range = true, complete = function() return names end })
end

return M
