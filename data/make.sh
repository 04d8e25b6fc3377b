#!/bin/sh
# Remakes the example data. Run it from the repository's root, after a build.
set -eu
for kind in fibre fibre-earthquake fibre-noise ultrasound-lines ultrasound-plane-waves ultrasound-doppler \
  ultrasound-vessels radar-ground radar-doppler electrodes; do
  build/framepipe synth "$kind" "data/$kind.h5" --overwrite
done
for kind in ultrasound-sector ultrasound-total-focusing; do
  build/framepipe synth "$kind" "data/$kind.h5" --overwrite
done
build/framepipe synth ultrasound-must data/ultrasound-must.mat --overwrite
build/framepipe synth fibre-archive data/fibre-archive --overwrite
build/framepipe synth fibre-catalogue data/fibre-catalogue --overwrite
build/framepipe synth electrodes-sorter data/electrodes-sorter --overwrite
build/framepipe synth radar-hill data/radar-hill --overwrite
build/framepipe synth fibre-stacks data/fibre-stacks --overwrite
