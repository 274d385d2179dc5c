-- In normal mode, the next edit is drawn in place. Tab jumps to it and then accepts it, and Esc rejects it.
local edit_space = vim.api.nvim_create_namespace('foretype.edit')
local offer, asked = nil, 0
local hidden_maps = {}

local function clear_offer()
  asked = asked + 1 -- An answer that is still on its way is no longer wanted.
  for _, buffer in ipairs(offer and { offer.buffer, offer.from } or {}) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, edit_space, 0, -1)
    end
  end
  if offer and vim.api.nvim_buf_is_valid(offer.from) then
    vim.api.nvim_buf_call(offer.from, function()
      for key, map in pairs(hidden_maps) do
        pcall(vim.keymap.del, 'n', key, { buffer = 0 })
        if map.buffer == 1 then
          vim.fn.mapset(map)
        end
      end
    end)
  end
  offer, hidden_maps = nil, {}
end

local function byte_place(buffer, position)
  local line = vim.api.nvim_buf_get_lines(buffer, position.line, position.line + 1, false)[1] or ''
  return position.line, vim.str_byteindex(line, 'utf-16', position.character, false)
end

local function is_at(edit)
  local row = vim.fn.line('.') - 1
  return vim.api.nvim_get_current_buf() == edit.buffer and edit.range.start.line <= row and row <= edit.range['end'].line
end

local show_offer

local function jump_or_accept()
  local edit = offer
  clear_offer()
  if not is_current(edit) then
    return
  end
  local row, column = byte_place(edit.buffer, edit.range.start)
  if is_at(edit) then
    apply(edit)
    client_of(edit.buffer):request('workspace/executeCommand', edit.command, function() end, edit.buffer)
    return -- The change asks for the next offer.
  end
  vim.cmd("normal! m'")
  vim.cmd('hide buffer ' .. edit.buffer)
  vim.api.nvim_win_set_cursor(0, { row + 1, column })
  vim.cmd('normal! zv')
  show_offer(edit)
end

local function reject()
  local params = { command = 'foretype.rejectedEdit', arguments = offer.command.arguments }
  clear_offer()
  local client = client_of(0)
  return client and client:request('workspace/executeCommand', params, function() end, 0)
end

function show_offer(edit)
  clear_offer()
  offer, edit.from = edit, vim.api.nvim_get_current_buf()
  local row, column = byte_place(edit.buffer, edit.range.start)
  local end_row, end_column = byte_place(edit.buffer, edit.range['end'])
  local lines = vim.tbl_map(function(line)
    return { { line, 'DiffAdd' } }
  end, vim.split(edit.text, '\r?\n'))
  vim.api.nvim_buf_set_extmark(edit.buffer, edit_space, row, column, { end_row = end_row, end_col = end_column, hl_group = 'DiffDelete' })
  vim.api.nvim_buf_set_extmark(edit.buffer, edit_space, end_row, end_column, {
    virt_text = table.remove(lines, 1),
    virt_text_pos = 'inline',
    virt_lines = lines,
  })
  local file = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(edit.buffer), ':.')
  local place = edit.buffer == edit.from and 'on line ' .. row + 1 or 'in ' .. file
  local hint = is_at(edit) and 'Tab to accept' or 'Tab to jump to the edit ' .. place
  vim.api.nvim_buf_set_extmark(0, edit_space, vim.fn.line('.') - 1, 0, { virt_text = { { hint, 'Comment' } } })
  -- The keys are borrowed only while an offer shows.
  for key, action in pairs({ ['<Tab>'] = jump_or_accept, ['<Esc>'] = reject }) do
    hidden_maps[key] = vim.fn.maparg(key, 'n', false, true)
    vim.keymap.set('n', key, action, { buffer = 0, nowait = true })
  end
end

local function ask_for_edit()
  clear_offer()
  local client, number = client_of(0), asked
  if not client or vim.g.foretype_next_edits == false then
    return
  end
  client:request('textDocument/copilotInlineEdit', vim.lsp.util.make_position_params(0, 'utf-16'), function(_, reply)
    local edit = reply and reply.edits[1]
    if edit and number == asked and vim.fn.mode() == 'n' then
      edit.buffer = vim.uri_to_bufnr(edit.textDocument.uri)
      return is_current(edit) and show_offer(edit)
    end
  end, 0)
end

vim.api.nvim_create_autocmd({ 'InsertLeave', 'TextChanged', 'BufEnter' }, { group = group, callback = ask_for_edit })
vim.api.nvim_create_autocmd({ 'InsertEnter', 'BufLeave' }, { group = group, callback = clear_offer })
vim.api.nvim_create_autocmd('CursorMoved', {
  group = group,
  callback = function()
    if offer and is_current(offer) then
      show_offer(offer) -- The hint follows the cursor.
    end
  end,
})
