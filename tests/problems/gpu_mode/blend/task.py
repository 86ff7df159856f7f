input_t = tuple
