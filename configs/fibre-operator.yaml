# An operator's whole job on an archive that grows, from one reading. See docs/archives.md.
input:
  path: ../data/fibre-catalogue/**/*.h5
  continuous: true
  gaps: missing                                   # restarts become missing values
stages:
  - select: {along: vector, from: 0 m, to: 480 m} # the part of the cable that is in the ground
outputs:
  - stages:                                       # an hourly product at 1 Hz
      - lowpass: {cutoff: 0.4 Hz}
      - decimate: {factor: 50, align: true}
    path: ../out/slow/{time}.h5
    every: 1 h
  - stages:                                       # daily stacks of the noise
      - bandpass: {low: 2 Hz, high: 14 Hz}
      - split: {size: 10 s}
      - whiten: {low: 2 Hz, high: 14 Hz}
      - correlate: {reference: 0, max_lag: 2 s}
      - stack: {along: frame}
    path: ../out/stacks/{time}.h5
    every: 1 d
  - stages:                                       # the earthquakes, with their times in UTC
      - bandpass: {low: 3 Hz, high: 15 Hz, zero_phase: false}
      - bad_vectors: {indices: [5, 14]}           # known to be dead or noisy
      - sta_lta: {short: 0.3 s, long: 8 s, method: recursive}
      - detect: {threshold: 5, "off": 1.5, coincidence: 8}
    tables: ../out/catalogue/{name}-{time}.csv
    every: 10 min
