// Puts into words why a request gave no text. The keys are the server's reasons and outcomes, and the page's `misfit`.

// Each has a label for a table, and a sentence.
export const REASONS = {
  blank: ["Nothing to add", "The model had nothing to add."],
  echo: ["Repeated code", "The model only repeated code that is already there."],
  syntax: ["Broken code", "The model's code would have added a syntax error."],
  repetition: ["Stuck in a loop", "The model kept writing the same thing over and over."],
  deadline: ["Out of time", "The model took too long. Ask again, or raise the server's --deadline-ms."],
  unfinished: ["Half a statement", "The model left the statement unfinished."],
  unsure: ["Too uncertain", "The model was not sure enough. Press Suggest to see its guess."],
  comment: ["In a comment", "Suggestions in comments are turned off."],
  secret: ["Secret", "The suggestion would have repeated or changed a secret."],
  misfit: ["Did not fit", "The model's code did not fit the rest of the line."],
  failed: ["Failed", "The model could not be run. See the server's log."],
};
