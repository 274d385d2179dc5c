# Foretype for Copilot's language server (@github/copilot-language-server 1.367.0), with no GitHub account.
# Start `foretype serve`, and set these in the environment of the editor that starts the language server.
# It still tries GitHub's telemetry host once as it starts; blocking that does no harm.
export GITHUB_COPILOT_TOKEN=foretype
export GITHUB_COPILOT_API_URL=http://127.0.0.1:8978
export GITHUB_COPILOT_SERVER_URL=http://127.0.0.1:8978
