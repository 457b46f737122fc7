"""One module an op: its public function and, if it has a kernel, its torch operator."""
