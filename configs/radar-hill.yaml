# Makes a migrated section under its topography from a pulseEKKO profile. See docs/fields/radar.md.
input:
  path: ../data/radar-hill/LINE00.DT1
stages:
  - demean: {window: 8 ns}      # dewow, over two periods of the antenna
  - align: {fraction: 0.9}      # the peak of the direct wave becomes time 0
  - time_gain: {power: 1}
  - migrate: {speed: 0.1 m/ns}
  - axis: {speed: 0.1 m/ns}
  - topography:
      elevation: {file: ../data/radar-hill/elevations.csv, column: elevation}
      at: {file: ../data/radar-hill/elevations.csv, column: distance}
output:
  path: ../out/radar-hill.h5
  plot: true
