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

local ghost_space = vim.api.nvim_create_namespace('nvim.lsp.inline_completion')

-- Neovim leaves out as many characters as you have typed, whichever they were, and draws over the rest of the line.
-- This draws the line as Tab would leave it.
redraw_ghost_text = function()
  if not shown_item or #vim.api.nvim_buf_get_extmarks(0, ghost_space, 0, -1, {}) == 0 then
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

-- Neovim makes its own autocommand when the client attaches, and ours must run after that.
on('LspAttach', function(event)
  vim.schedule(function()
    if vim.api.nvim_buf_is_valid(event.buf) then
      local events = { 'CursorMovedI', 'TextChangedI', 'TextChangedP' }
      vim.api.nvim_create_autocmd(events, { group = group, buffer = event.buf, callback = redraw_ghost_text })
    end
  end)
end)

local function plain_tab()
  return vim.snippet.active({ direction = 1 }) and '<Cmd>lua vim.snippet.jump(1)<CR>' or '<Tab>'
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

-- With nothing to accept, the key does what `otherwise` gives.
local function map_accept(key, description, part_of, otherwise)
  vim.keymap.set('i', key, function()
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
        vim.schedule(ask_at_once)
        return shortened(item, part_of(item.insert_text))
      end
    end
    if not vim.lsp.inline_completion.get({ on_accept = on_accept }) then
      return otherwise()
    end
    vim.schedule(function() -- Neovim accepts a moment later, and may have dropped the suggestion by then.
      if not accepted then
        vim.api.nvim_feedkeys(vim.keycode(otherwise()), 'in', false)
      end
    end)
  end, { expr = true, desc = description })
end

local function next_line(text) return text:match('^%s*[^\n]*') end

local function next_word(text) return text:match('^%s*[%w_\128-\255]+') or text:match('^%s*[^%s%w_\128-\255]*') end

map_accept('<Tab>', 'Accept the suggestion', function(text) return text end, plain_tab)
map_accept('<M-Right>', 'Accept a word', next_word, function() return '<C-Right>' end)
map_accept('<M-Down>', 'Accept a line', next_line, function() return '<Down>' end)
