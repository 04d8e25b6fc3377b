# Power Doppler of small vessels from an ensemble of IQ images. See docs/fields/ultrasound.md.
input:
  path: ../data/ultrasound-vessels.h5
stages:
  - svd_filter: {drop: 4}             # the tissue: strong, and moving as one
  - doppler: {output: power, window: 3}
  - db: {power: true, range: 25}
output:
  path: ../out/{stem}.h5
  plot: true
