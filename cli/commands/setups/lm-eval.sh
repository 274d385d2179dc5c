# Foretype for lm-evaluation-harness (pip install 'lm-eval[api]' transformers).
# Start `foretype serve --dtype float32`. Set MODEL to the hub name or folder that it serves, for the tokenizer,
# and TASKS to the tasks. Keep max_length within the server's window.
lm_eval --model local-completions --tasks "$TASKS" \
  --model_args "base_url=http://127.0.0.1:8978/v1/completions,model=$MODEL,tokenizer_backend=huggingface,max_length=2048"
