// One line for each writer, naming its function `const Writer& NAME()`. The first that takes an output writes it.
FRAMEPIPE_WRITER(stream_writer)
FRAMEPIPE_WRITER(csv_writer)
FRAMEPIPE_WRITER(npy_writer)
FRAMEPIPE_WRITER(raw_writer)
FRAMEPIPE_WRITER(zarr_writer)
FRAMEPIPE_WRITER(segy_writer)
FRAMEPIPE_WRITER(mseed_writer)
FRAMEPIPE_WRITER(wav_writer)
FRAMEPIPE_WRITER(hdf5_writer)  // Takes any path, so it stays last.
