# From SpikeGLX to a spike sorter's .bin and probe file, and the field potentials. See docs/fields/electrodes.md.
input:
  path: ../data/electrodes-sorter/*.ap.bin
outputs:
  - stages:
      - highpass: {cutoff: 300 Hz, order: 3}
      - shift: {by: probe}                      # undoes the converters' visiting the channels in turn
      - bad_vectors                             # dead and noisy channels become missing
      - fill: {method: nearby, distance: 20 um}
      - reference                               # the median of each shank
    path: ../out/{stem}.bin
    dtype: int16
    scale: 0.25e-6                              # volts per count, which spans 8 mV either way
    tables: ../out/{stem}.{name}.csv
  - stages:
      - decimate: {factor: 12}                  # to 2.5 kHz
    path: ../out/{stem}.lfp.h5
