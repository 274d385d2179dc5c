-- Knows where this plugin is, which version it belongs to, and where its language server is.
local M = {}

M.VERSION = '0.5.0'
M.FOLDER = vim.fs.normalize(vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':h:h:h'), { expand_env = false })

-- The plugin is in foretype/editors/neovim of a Python environment or an archive, or in editors/neovim of a clone.
local function own_program_folders()
  local package = vim.fs.dirname(vim.fs.dirname(M.FOLDER))
  local parent, folders = vim.fs.dirname(package), {}
  if not vim.endswith(parent, '-packages') then
    return { package .. '/.venv/bin', package .. '/.venv/Scripts' }
  end
  for _ = 1, 4 do -- The deepest is an archive's python/lib/python3.N/site-packages.
    parent = vim.fs.dirname(parent)
    vim.list_extend(folders, { parent .. '/bin', parent .. '/Scripts' })
  end
  return folders
end

-- Gives the path of the language server, or else nil and what to do about it.
function M.program()
  local setting = vim.g.foretype_executable
  if setting then
    local path = vim.fn.exepath(vim.fs.normalize(setting, { expand_env = false }))
    local cure = '%s is not a program. Correct vim.g.foretype_executable, or save `foretype setup neovim` again.'
    return path ~= '' and path or nil, cure:format(setting)
  end
  local candidates = vim.tbl_map(function(folder) return folder .. '/foretype-lsp' end, own_program_folders())
  table.insert(candidates, 'foretype-lsp')
  local path = vim.iter(candidates):map(vim.fn.exepath):find(function(found) return found ~= '' end)
  return path, 'foretype-lsp is not on the PATH. Install Foretype, or set vim.g.foretype_executable to that program.'
end

local function file_of(callback) return type(callback) == 'function' and debug.getinfo(callback, 'S').source:sub(2) end

local pasted_file

-- `foretype setup neovim` used to print the whole plugin. If such a copy has run, this says which file to mend.
function M.pasted_copy()
  local config = vim.lsp.config.foretype or {}
  local file = file_of(vim.tbl_get(config, 'handlers', 'foretype/status'))
  if file and file == file_of(config.on_init) then -- Our own two are in different files.
    pasted_file = file
  end
  return pasted_file and ('%s has an older copy of this plugin. Delete that copy.'):format(pasted_file)
end

return M
