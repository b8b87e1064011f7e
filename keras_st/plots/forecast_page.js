// Redraws the forecast page. Each of `arrays` is [time, region, channel], flattened.
const clicked = places.find((source) => source.selected === cb_obj);
if (clicked?.selected.indices.length) {
  region.value = clicked.data.id[clicked.selected.indices[0]];
}
const row = region.options.indexOf(region.value);
const [rows, width] = [region.options.length, channel.options.length];
const column = channel.options.indexOf(channel.value);
const at = (array, step, row) => array?.[(step * rows + row) * width + column] ?? NaN;
const past = times.length - labels.length;

for (const source of places) {
  source.data.value = Array.from(source.data.row, (row) => at(arrays.forecast, slider.value, row));
  const index = source.data.row.indexOf(row);
  source.selected.setv({ indices: index < 0 ? [] : [index] }, { silent: true });
  source.change.emit();
}
const line = (array, first) => Array.from(times, (_, step) => at(array, step - first, row));
series.data = {
  time: times,
  history: line(arrays.history, 0),
  forecast: line(arrays.forecast, past),
  lower: line(arrays.lower, past),
  upper: line(arrays.upper, past),
};
slider.title = labels[slider.value];
now.location = times[past + slider.value];
title.text = `Region ${region.value}: ${channel.value}`;
