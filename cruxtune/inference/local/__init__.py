"""Generation in this process: continuous batching over a shared KV cache, or padded batches."""
