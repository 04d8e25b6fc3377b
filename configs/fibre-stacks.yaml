# Turns an archive of ambient noise into daily stacks of all pairs, and a dispersion image a day. See docs/fields/fibre.md.
input:
  path: ../data/fibre-stacks/*.h5
  continuous: true
  gaps: missing                               # frames that hold part of a gap are left out
stages:
  - bandpass: {low: 2 Hz, high: 14 Hz}
  - split: {size: 5 s}
  - sign
  - whiten: {low: 2 Hz, high: 14 Hz, smooth: 1 Hz}
outputs:
  - stages:
      - correlate_all: {max_lag: 2 s}
    path: ../out/pairs/{time}.h5
    every: 1 d
  - stages:
      - correlate_all: {max_lag: 2 s, sources: [0]}
      - dispersion: {velocities: {start: 200, stop: 800, count: 121}, low: 2.5 Hz, high: 13.5 Hz}
    path: ../out/dispersion/{time}.h5
    every: 1 d
