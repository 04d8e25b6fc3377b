# Masked colour Doppler and the B-mode under it, from a MUST file. See docs/fields/ultrasound.md.
input:
  path: ../data/ultrasound-must.mat
stages:
  - demodulate: {frequency: {dataset: param/fc}}
  - lowpass: {cutoff: 1.5 MHz}
  - beamform:                         # param gives the probe, the firing times and the speed of sound
      x: {start: -6 mm, stop: 6 mm, count: 121}
      z: {start: 11.5 mm, stop: 20.5 mm, count: 91}
      f_number: 2
outputs:
  - stages:
      - power
      - stack: {along: frame}
      - db: {power: true, range: 45}
    path: ../out/{stem}-b-mode.h5
  - stages:
      - detrend: {along: frame}       # the wall filter
      - doppler: {window: [15, 15], threshold: -12 dB}
    path: ../out/{stem}-flow.h5
