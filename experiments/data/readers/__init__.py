"""One file format a module. Each `read` takes the training and test files together."""
