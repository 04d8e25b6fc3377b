// One line for each driver, naming its function `const Driver& NAME()`. The first whose probe says yes opens a path,
// so those that know a mark come before those that go by a suffix.
FRAMEPIPE_DRIVER(raw_driver)
FRAMEPIPE_DRIVER(stream_driver)
FRAMEPIPE_DRIVER(hdf5_driver)
FRAMEPIPE_DRIVER(tdms_driver)
FRAMEPIPE_DRIVER(mat_driver)
FRAMEPIPE_DRIVER(dzt_driver)
FRAMEPIPE_DRIVER(dt1_driver)
FRAMEPIPE_DRIVER(mala_driver)
FRAMEPIPE_DRIVER(sigmf_driver)
FRAMEPIPE_DRIVER(openephys_driver)
FRAMEPIPE_DRIVER(bin_driver)
FRAMEPIPE_DRIVER(spikeglx_driver)
