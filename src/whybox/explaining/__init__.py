"""From a call to its result: set-up, batches and engines. `whybox.explain` is the function."""
