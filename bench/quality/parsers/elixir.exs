# Answers each line of Base64 with whether Elixir parses it.
for line <- IO.stream(:stdio, :line) do
  text = line |> String.trim() |> Base.decode64!()
  IO.puts(match?({:ok, _}, Code.string_to_quoted(text, warnings: false)))
end
