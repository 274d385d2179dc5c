-- Maps the keys of insert mode. Each action also has a <Plug> name, so that the user can give it another key.
local ghost_text = require('foretype.ghost_text')
local requests = require('foretype.requests')

local M = {}

local function next_line(text) return text:match('^%s*[^\n]*') end

local function next_word(text) return text:match('^%s*[%w_\128-\255]+') or text:match('^%s*[^%s%w_\128-\255]*') end

-- Moves the key's present mapping to a name of its own, and gives that name. For an unmapped key, it gives `default`.
local function earlier_meaning(key, name, default)
  local mappings = vim.api.nvim_get_keymap('i')
  local mapping = vim.iter(mappings):find(function(each) return each.lhsraw == vim.keycode(key) end)
  if not mapping then
    return default
  end
  local plug = ('<Plug>(foretype-before-%s)'):format(name)
  -- It must not remap, or a mapping that falls back on the key would call ours for ever.
  mapping.lhs, mapping.lhsraw, mapping.lhsrawalt, mapping.noremap = plug, vim.keycode(plug), nil, 1
  vim.fn.mapset('i', false, mapping)
  return plug
end

local function map_accept(key, name, description, part_of, default)
  local function accept_or(otherwise)
    return function() return ghost_text.accept(part_of, otherwise, requests.ask_at_once) end
  end
  local options = { expr = true, desc = 'Foretype: ' .. description }
  vim.keymap.set('i', ('<Plug>(foretype-%s)'):format(name), accept_or(''), options)
  if vim.fn.hasmapto(('<Plug>(foretype-%s)'):format(name), 'i') == 0 then
    vim.keymap.set('i', key, accept_or(earlier_meaning(key, name, default)), options)
  end
end

local function map_ask(key, name, description, steps)
  local plug, options = ('<Plug>(foretype-%s)'):format(name), { desc = 'Foretype: ' .. description }
  vim.keymap.set('i', plug, function() requests.ask(steps) end, options)
  if vim.fn.hasmapto(plug, 'i') == 0 then
    vim.keymap.set('i', key, plug, options)
  end
end

function M.setup()
  map_accept('<Tab>', 'accept', 'accept the suggestion', function(text) return text end, '<Tab>')
  map_accept('<M-Right>', 'accept-word', 'accept a word', next_word, '<C-Right>')
  map_accept('<M-Down>', 'accept-line', 'accept a line', next_line, '<Down>')
  map_ask('<M-Bslash>', 'ask', 'ask for a suggestion now', 0)
  map_ask('<M-]>', 'next', 'show the next alternative', 1)
  map_ask('<M-[>', 'previous', 'show the previous alternative', -1)
end

return M
