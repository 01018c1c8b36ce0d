<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/views">
    <file>compare-view.ui</file>
    <file>flame-graph.ui</file>
    <file>source-view.ui</file>
    <file>summary-view.ui</file>
    <file>table-page.ui</file>
    <file>timeline.ui</file>
  </gresource>
</gresources>
