-- After a change, the next edit is drawn in place. Tab jumps to it and then accepts it, and Shift-Tab takes all that
-- remain. In normal mode, Esc skips one place and Ctrl-C drops them all.
local editor = require('foretype.editor')
local edits = require('foretype.edits')
local ghost_text = require('foretype.ghost_text')
local plan_view = require('foretype.plan_view')

local M = {}

local PAUSE_MS = 300
local PATIENCE_MS = 2000 -- A key waits no longer than this for the server's answer.
local DONE_MS = 700 -- After the last place, Tabs do nothing until none has come for this long.

-- In 'typing' the text has changed and the answer has not come. In 'showing' there is a `plan`. Then comes 'done'.
local phase, plan = 'idle', nil
local timer = assert(vim.uv.new_timer())
local turn_number = 0 -- It goes up with each change of phase, so that a late answer can be told.
local seen_tick, landing -- the buffer's version at that change, and where the plan last put the cursor
local draw, ask_for_plan

local function enter(new_phase, ask_in_ms, new_plan)
  phase, plan, turn_number, seen_tick = new_phase, new_plan, turn_number + 1, vim.b.changedtick
  timer:stop()
  if ask_in_ms then
    local number = turn_number
    timer:start(ask_in_ms, 0, vim.schedule_wrap(function() return number == turn_number and ask_for_plan() end))
  end
  draw()
end

local function show(reply)
  local found = reply and reply.plan
  for _, edit in ipairs(found and found.remaining or {}) do
    edit.buffer = vim.uri_to_bufnr(edit.textDocument.uri)
  end
  if not found or not vim.iter(found.remaining):all(edits.is_current) then
    return enter('idle')
  end
  found.arguments = reply.edits[1].command.arguments
  ghost_text.drop()
  enter('showing', nil, found)
end

function ask_for_plan(is_key_waiting)
  enter(phase == 'typing' and editor.wants_edits(0) and 'typing' or 'idle')
  local number = turn_number
  if editor.wants_edits(0) then
    local params = vim.lsp.util.make_position_params(0, 'utf-16')
    params.rulesOnly = is_key_waiting -- A key never waits for a model.
    editor.client(0):request(
      'textDocument/copilotInlineEdit',
      params,
      function(_, reply) return number == turn_number and show(reply) end
    ) -- With no buffer named, Neovim first sends the changes that it has put off in all of them.
  end
end

-- Neovim reads no keys while this waits, so those that are typed meanwhile keep their order.
local function await_plan()
  ask_for_plan(true)
  local number = turn_number
  if editor.wants_edits(0) and not vim.wait(PATIENCE_MS, function() return number ~= turn_number end, 1) then
    phase = 'idle' -- The keys are given back, but a late answer still shows.
    draw()
  end
end

local function step(is_last)
  landing = vim.fn.getpos('.')
  if not is_last then
    await_plan()
  end
  if is_last or not plan then
    enter('done', DONE_MS)
  end
end

local function is_at(edit)
  local row = vim.fn.line('.') - 1
  return vim.api.nvim_get_current_buf() == edit.buffer
    and edit.range.start.line <= row
    and row <= edit.range['end'].line
end

local function has_landed() return vim.deep_equal(landing, vim.fn.getpos('.')) end

-- In a line's indentation Tab indents, unless the plan has put the cursor there. A snippet keeps its Tab too.
local function is_tab_taken()
  local is_in_indentation = not vim.api.nvim_get_current_line():sub(1, vim.fn.col('.') - 1):find('%S')
  return editor.is_inserting() and (vim.snippet.active() or (is_in_indentation and not has_landed()))
end

local function tell(command)
  local params = { command = command, arguments = plan.arguments }
  return editor.client(0) and editor.client(0):request('workspace/executeCommand', params, function() end)
end

local function land_after(edit, row, column)
  local lines = vim.split(edit.text, '\r?\n')
  vim.api.nvim_win_set_cursor(0, { row + #lines, (#lines == 1 and column or 0) + #lines[#lines] })
end

local function go_to(edit)
  vim.fn.setpos("''", vim.fn.getpos('.'))
  if edit.buffer ~= vim.api.nvim_get_current_buf() then
    vim.cmd('hide buffer ' .. edit.buffer)
  end
  local row, column = editor.byte_place(edit.buffer, edit.range.start)
  vim.api.nvim_win_set_cursor(0, { row + 1, column })
  vim.cmd('normal! zv')
  landing = vim.fn.getpos('.')
end

-- The user has to write something here, so the plan waits in insert mode, and ghost text may show.
local function fill_in(shown, edit)
  go_to(edit)
  plan = shown
  tell('foretype.acceptedEdit')
  local row, column = editor.byte_place(edit.buffer, edit.range.start)
  edits.apply(edit.text ~= '' and { edit } or {})
  vim.cmd('startinsert')
  land_after(edit, row, column)
  landing = vim.fn.getpos('.')
  enter('typing', PAUSE_MS)
  vim.schedule(function() vim.api.nvim_exec_autocmds('CursorMovedI', { buffer = 0, modeline = false }) end)
end

local function jump_or_accept()
  local shown, edit = plan, plan.remaining[1]
  if not edits.load({ edit }) then
    return enter('idle', 0)
  elseif edit.kind == 'import' then
    edits.apply({ edit })
    return enter('idle', 0)
  elseif edit.kind == 'blank' then
    return fill_in(shown, edit)
  elseif not is_at(edit) then
    go_to(edit)
    return enter('showing', nil, shown)
  end
  local row, column = editor.byte_place(edit.buffer, edit.range.start)
  edits.apply({ edit })
  if editor.is_inserting() then
    land_after(edit, row, column)
  end
  step(#shown.remaining == 1)
end

local function accept_all()
  local all = plan.remaining
  local ready = vim.tbl_filter(function(edit) return edit.kind ~= 'blank' end, all)
  if #ready == 0 then
    return jump_or_accept()
  elseif not edits.load(ready) then
    return enter('idle', 0)
  end
  edits.apply(ready)
  step(#ready == #all)
end

local function skip()
  tell('foretype.rejectedEdit')
  step(#plan.remaining == 1)
end

local function dismiss()
  tell('foretype.dismissedPlan')
  enter('idle')
end

local function has_ghost_text() return not plan and ghost_text.is_shown() end

-- Borrows a key that is the plan's if there turns out to be one, and otherwise does what it would have done.
local function borrow_tab(key, action)
  plan_view.borrow('ni', key, function()
    if phase == 'done' then
      return enter('done', DONE_MS)
    elseif
      not is_tab_taken()
      and not has_ghost_text()
      and not (plan and vim.iter(plan.remaining):all(edits.is_current))
    then
      await_plan()
    end
    if plan and not is_tab_taken() then
      return action()
    end
    enter('idle')
    vim.api.nvim_feedkeys(vim.keycode(key), 'mi', false)
  end)
end

local function hint()
  local edit = plan.remaining[1]
  local file = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(edit.buffer), ':.')
  local place = edit.buffer == vim.api.nvim_get_current_buf() and 'line ' .. edit.range.start.line + 1 or file
  local tab, others =
    is_at(edit) and 'accepts' or 'to ' .. place, editor.is_inserting() and '' or ' · Esc skip · C-c stop'
  if edit.kind == 'import' then
    return ('Tab adds %s%s'):format(edit.title, editor.is_inserting() and '' or ' · Esc skip')
  elseif edit.kind == 'blank' then
    tab = ('to write %s at %s'):format(edit.title or 'the change', place)
  end
  return ('%d of %d · Tab %s · S-Tab all%s'):format(plan.number, plan.total, tab, others)
end

function draw()
  plan_view.erase()
  if phase == 'idle' or (plan and not vim.iter(plan.remaining):all(edits.is_current)) then
    return
  end
  borrow_tab('<Tab>', jump_or_accept)
  borrow_tab('<S-Tab>', accept_all)
  if plan then
    plan_view.borrow('n', '<Esc>', skip)
    plan_view.borrow('n', '<C-c>', dismiss)
    plan_view.draw_place(plan.remaining[1])
  end
  if phase ~= 'typing' and not is_tab_taken() then
    plan_view.draw_hint(plan and hint() or 'Done')
  end
end

-- It is false while a plan has the Tab key.
function M.allows_ghost_text(is_invoked)
  if is_invoked then
    enter('idle') -- The plan gives way until the next change.
  end
  return phase == 'idle' or phase == 'typing'
end

-- Another language server has answered late.
function M.on_changed() return (phase == 'idle' or phase == 'showing') and ask_for_plan() end

function M.setup()
  -- Neovim puts TextChanged off while keys are waiting, and one may be a Tab. It does not put off the other two.
  editor.on({ 'TextChanged', 'TextChangedI', 'InsertCharPre', 'InsertLeave' }, function(event)
    if event.event == 'InsertCharPre' or vim.b.changedtick ~= seen_tick or phase == 'typing' then
      landing = nil
      enter(editor.wants_edits(0) and 'typing' or 'idle', editor.is_inserting() and PAUSE_MS or 0)
    end
  end)
  editor.on({ 'CursorMoved', 'CursorMovedI', 'ModeChanged' }, function()
    if phase == 'done' and not has_landed() then
      enter('idle', PAUSE_MS)
    elseif plan then
      draw() -- The hint follows the cursor.
    end
  end)
  editor.on('BufLeave', function() enter('idle') end)
  editor.on('BufEnter', function() enter('idle', 0) end)
end

return M
