local function has_in_order(text, characters)
  local at = 0
  for character in characters:gmatch('.') do
    at = at and text:find(character, at + 1, true)
  end
  return at ~= nil
end

-- Neovim keeps a suggestion on show while you type, and would insert all of it where it was made.
-- This adds what is still missing, and gives nil if you have typed something else.
local function still_missing(item, made)
  local row, column = item.range:to_extmark()
  local now_row, now_column = unpack(vim.api.nvim_win_get_cursor(0))
  if now_row - 1 < row then
    return nil
  end
  local head = table.concat(vim.api.nvim_buf_get_text(0, row, 0, now_row - 1, now_column, {}), '\n')
  local typed, text = head:sub(column + 1), item.insert_text
  if #head < column or not vim.endswith(head:sub(1, column), made.before) or not vim.startswith(text, typed) then
    return nil
  end
  local rest = vim.api.nvim_get_current_line():sub(now_column + 1)
  if made.after == '' and has_in_order(text:sub(#typed + 1), rest) then -- The text takes in the rest of the line.
    item.insert_text = text:sub(#typed + 1)
    item.range = vim.range(0, now_row - 1, now_column, now_row - 1, now_column + #rest)
    return item
  end
  for closers = math.min(#rest, #text - #typed), 0, -1 do -- that a plugin has added for you
    if made.after ~= '' and vim.startswith(rest, text:sub(#text - closers + 1) .. made.after) then
      item.insert_text = text:sub(#typed + 1, #text - closers)
      item.range = vim.range(0, now_row - 1, now_column, now_row - 1, now_column)
      return item
    end
  end
end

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
      local made = item.command and item.command.command == 'foretype.accepted' and item.command.arguments[1]
      accepted = not made and item or still_missing(item, made) -- Another server's item is left as it is.
      return made and accepted and shortened(accepted, part_of(accepted.insert_text)) or accepted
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

local function next_word(text)
  return text:match('^%s*[%w_\128-\255]+') or text:match('^%s*[^%s%w_\128-\255]*')
end

map_accept('<Tab>', 'Accept the suggestion', function(text) return text end, plain_tab)
map_accept('<M-Right>', 'Accept a word', next_word, function() return '<C-Right>' end)
map_accept('<M-Down>', 'Accept a line', function(text) return text:match('^%s*[^\n]*') end, function() return '<Down>' end)
