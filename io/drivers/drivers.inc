// One line for each driver, naming its function `const Driver& NAME()`. The first whose probe says yes opens a path,
// so those that know a mark come before those that go by a suffix.
FRAMEPIPE_DRIVER(stream_driver)
FRAMEPIPE_DRIVER(hdf5_driver)
