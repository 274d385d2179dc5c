vim9script
# Draws and accepts one suggestion, allowing for what the user has typed since it was made.

highlight default link ForetypeSuggestion NonText
prop_type_add('ForetypeSuggestion', {highlight: 'ForetypeSuggestion'})

# Its `text` goes between `before` and `after`, on the `line` of the `buffer`, which has `line_count` lines. It takes
# the place of `replaced`, the closing brackets that start `after`. It also has a `counter`, such as " (1/3)".
var suggestion: dict<any>
var drawn_in = 0

def Before(): string
  return getline('.')->strpart(0, col('.') - 1)
enddef

def After(): string
  return getline('.')->strpart(col('.') - 1)
enddef

# Gives the text that is still to be inserted, which is empty if the user has typed something else or has moved.
export def Missing(): string
  const place = [bufnr(), line('.'), line('$')]
  if suggestion->empty() || place != [suggestion.buffer, suggestion.line, suggestion.line_count]
    return ''
  endif
  const whole = suggestion.before .. suggestion.text
  const fits = After() == suggestion.after && len(Before()) >= len(suggestion.before) && stridx(whole, Before()) == 0
  const missing = fits ? whole->strpart(len(Before())) : ''
  return missing != suggestion.replaced && SplitAround(missing, suggestion.replaced) != [] ? missing : ''
enddef

# Cuts the text at these characters, each as late as can be. It gives no pieces if the text lacks them in that order.
def SplitAround(text: string, characters: string): list<string>
  var pieces: list<string>
  var rest = text
  for character in characters->split('\zs')->reverse()
    const at = strridx(rest, character)
    if at < 0
      return []
    endif
    pieces->insert(rest->strpart(at + len(character)))
    rest = rest->strpart(0, at)
  endfor
  return [rest] + pieces
enddef

# Vim draws a tab in virtual text as one space.
def WithoutTabs(text: string): string
  return text->substitute('\t', repeat(' ', &tabstop), 'g')
enddef

def Erase()
  if bufloaded(drawn_in) && drawn_in != 0
    prop_remove({type: 'ForetypeSuggestion', bufnr: drawn_in, all: true})
  endif
  drawn_in = 0
enddef

export def Draw()
  Erase()
  const missing = Missing()
  if missing == '' || pumvisible()
    return
  endif
  drawn_in = bufnr()
  prop_remove({type: 'ForetypeSuggestion', all: true}) # An undo brings back those that the line had at the time.
  const lines = split(missing .. suggestion.counter, "\n", true)
  # Virtual text cannot hide the closers that it replaces, so it is drawn around them.
  const pieces = SplitAround(lines[0], suggestion.replaced) ?? [lines[0]]
  var column = col('.')
  for index in range(len(pieces))
    if pieces[index] != ''
      prop_add(line('.'), column, {type: 'ForetypeSuggestion', text: WithoutTabs(pieces[index])})
    endif
    column += len(suggestion.replaced[index])
  endfor
  for text in lines[1 :]
    prop_add(line('.'), 0, {type: 'ForetypeSuggestion', text: WithoutTabs(text) ?? ' ', text_align: 'below'})
  endfor
enddef

export def Show(text: string, replaced: string, counter: string)
  suggestion = {buffer: bufnr(), line: line('.'), line_count: line('$'), before: Before(), after: After()}
  suggestion->extend({text: text, replaced: replaced, counter: counter})
  Draw()
enddef

export def Clear()
  suggestion = {}
  Erase()
enddef

# Inserts the start of the suggestion that the pattern matches, and tells whether that was all of it.
export def Accept(pattern: string): bool
  const missing = Missing()
  const part = missing->matchstr(pattern) ?? missing
  const remainder = missing->strpart(len(part))
  var kept = suggestion.replaced # Of the closers that it replaces, those stay that the remainder will bring back.
  while SplitAround(remainder, kept) == []
    kept = kept[1 :]
  endwhile
  var lines = split(Before() .. part, "\n", true)
  const column = len(lines[-1]) + 1
  lines[-1] ..= kept .. After()->strpart(len(suggestion.replaced))
  Clear()
  setline('.', lines[0])
  append('.', lines[1 :])
  cursor(line('.') + len(lines) - 1, column)
  Show(remainder, kept, '')
  return Missing() == ''
enddef
