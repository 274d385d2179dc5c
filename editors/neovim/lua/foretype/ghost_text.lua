-- Draws and accepts the suggestion that Neovim holds, allowing for what the user has typed since it was made.
local editor = require('foretype.editor')

local M = {}

local ghost_space = vim.api.nvim_create_namespace('nvim.lsp.inline_completion')
local items, shown_item = {}, nil

local function has_in_order(text, characters)
  local at = 0
  for character in characters:gmatch('.') do
    at = at and text:find(character, at + 1, true)
  end
  return at ~= nil
end

local OPENERS = { [')'] = '(', [']'] = '[', ['}'] = '{', ['"'] = '"', ["'"] = "'", ['`'] = '`' }

-- Gives the item as it applies at the cursor: what is still missing of it, and the closers whose place that takes.
-- It gives nil if you have typed something else since the item was made.
local function still_missing(item)
  local made = item.command.arguments[1]
  local row, column = unpack(item.made_at)
  local now_row, now_column = unpack(vim.api.nvim_win_get_cursor(0))
  if now_row - 1 < row or #vim.fn.getline(row + 1) < column or (now_row - 1 == row and now_column < column) then
    return nil
  end
  local head = table.concat(vim.api.nvim_buf_get_text(0, row, 0, now_row - 1, now_column, {}), '\n')
  local typed, rest = head:sub(column + 1), vim.api.nvim_get_current_line():sub(now_column + 1)
  local after = made.after == '' and #rest + 1 or rest:find(vim.pesc(made.after) .. (#made.after < 200 and '$' or ''))
  if not after or not vim.endswith(head:sub(1, column), made.before) or not vim.startswith(item.insertText, typed) then
    return nil
  end
  -- A plugin may have closed a bracket that the text leaves open. That closer stays.
  local text, closers = item.insertText:sub(#typed + 1), rest:sub(1, after - 1)
  while
    OPENERS[closers:sub(-1)]
    and typed:find(OPENERS[closers:sub(-1)], 1, true)
    and not has_in_order(text, closers)
  do
    closers = closers:sub(1, -2)
  end
  if text == closers or text == '' or not has_in_order(text, closers) then
    return nil
  end
  return { row = now_row - 1, column = now_column, text = text, replaced = closers, following = rest:sub(#closers + 1) }
end

local function is_drawn() return #vim.api.nvim_buf_get_extmarks(0, ghost_space, 0, -1, {}) > 0 end

-- Neovim leaves out as many characters as you have typed, whichever they were, and draws over the rest of the line.
-- This draws the line as Tab would leave it.
local function redraw()
  if not shown_item or not is_drawn() then
    return
  end
  vim.api.nvim_buf_clear_namespace(0, ghost_space, 0, -1)
  local missing = still_missing(shown_item)
  if missing then
    local lines = vim.tbl_map(function(line) return { { line, 'ComplHint' } } end, vim.split(missing.text, '\n'))
    local is_overlay = missing.replaced ~= '' or (#lines > 1 and missing.following ~= '')
    if is_overlay then
      table.insert(lines[#lines], { missing.following, 'Normal' })
      table.insert(lines[1], { (' '):rep(#lines > 1 and #missing.replaced + #missing.following or 0) })
    end
    table.insert(lines[#lines], shown_item.counter and { shown_item.counter, 'ComplHintMore' } or nil)
    vim.api.nvim_buf_set_extmark(0, ghost_space, missing.row, missing.column, {
      virt_text = lines[1],
      virt_lines = { unpack(lines, 2) },
      virt_text_pos = is_overlay and 'overlay' or 'inline',
      hl_mode = 'combine',
    })
  end
end

local function show_item(index)
  shown_item = items[index]
  if shown_item then
    shown_item.index = index
    shown_item.counter = #items > 1 and (' (%d/%d)'):format(index, #items) or nil
  end
  redraw()
end

-- Notes the items that Neovim has just been given. They were made at this row and byte column.
function M.offer(new_items, row, column)
  items = vim.deepcopy(new_items)
  for _, item in ipairs(items) do
    item.made_at = { row, column }
  end
  show_item(1)
end

function M.select(buffer, steps)
  vim.lsp.inline_completion.select({ bufnr = buffer, count = steps })
  show_item(shown_item and (shown_item.index + steps - 1) % #items + 1)
end

function M.is_shown()
  return is_drawn() and editor.is_inserting() and shown_item ~= nil and still_missing(shown_item) ~= nil
end

function M.drop()
  vim.lsp.inline_completion.get({ on_accept = function() end })
end

-- Keeps the item's first part. Of the text that the item replaces, what the remainder will not bring back goes now.
local function shortened(item, part)
  local remainder = item.insert_text:sub(#part + 1)
  if remainder ~= '' then
    local row, column, _, end_column = item.range:to_extmark()
    local replaced, count = vim.api.nvim_get_current_line():sub(column + 1, end_column), 0
    while not has_in_order(remainder, replaced:sub(count + 1)) do
      count = count + 1
    end
    item.insert_text, item.range, item.command = part, vim.range(0, row, column, row, column + count), nil
  end
  return item
end

-- Serves an <expr> mapping. With nothing to accept, the keys in `otherwise` are typed instead.
function M.accept(part_of, otherwise, afterwards)
  local accepted
  local function on_accept(item)
    if not (item.command and item.command.command == 'foretype.accepted') then
      accepted = true
      return item -- Another server's item is left as it is.
    end
    local made_at = { item.range:to_extmark() }
    accepted = still_missing({ insertText = item.insert_text, command = item.command, made_at = made_at })
    if accepted then
      item.insert_text = accepted.text
      item.range = vim.range(0, accepted.row, accepted.column, accepted.row, accepted.column + #accepted.replaced)
      vim.schedule(afterwards)
      return shortened(item, part_of(item.insert_text))
    end
  end
  if not vim.lsp.inline_completion.get({ on_accept = on_accept }) then
    return otherwise
  end
  vim.schedule(function() -- Neovim accepts a moment later, and may have dropped the suggestion by then.
    if not accepted then
      vim.api.nvim_feedkeys(vim.keycode(otherwise), 'in', false)
    end
  end)
end

function M.setup()
  -- Neovim makes its own autocommand when the client attaches, and ours must run after that.
  editor.on('LspAttach', function(event)
    vim.schedule(function()
      if vim.api.nvim_buf_is_valid(event.buf) then
        editor.on({ 'CursorMovedI', 'TextChangedI', 'TextChangedP' }, redraw, event.buf)
      end
    end)
  end)
end

return M
