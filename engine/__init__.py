"""From a prompt to text: scheduling, the prefix cache, healing and sampling."""
