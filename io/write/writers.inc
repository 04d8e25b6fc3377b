// One line for each writer, naming its function `const Writer& NAME()`. The first whose probe says yes writes an output.
FRAMEPIPE_WRITER(stream_writer)
FRAMEPIPE_WRITER(hdf5_writer)  // Takes any path, so it stays last.
