<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.stashprof.Stashprof</id>
  <metadata_license>CC0-1.0</metadata_license>
  <name>Stashprof</name>
  <summary>See where programs and the kernel spend their time and memory</summary>
  <description>
    <p>
      Stashprof is a whole-system profiler. Click Start, watch the call trees grow, click Stop, and save a
      small file that opens anywhere, with every name in it.
    </p>
    <ul>
      <li>Whole stacks, also for programs that were built without frame pointers</li>
      <li>CPU time, waiting, allocations, leaks and file calls on one timeline</li>
      <li>Flame graphs, callers and callees, source lines, and comparison of two profiles</li>
      <li>Opens the files of perf, Sysprof, pprof and speedscope</li>
    </ul>
  </description>
  <launchable type="desktop-id">stashprof.desktop</launchable>
  <provides>
    <binary>stashprof</binary>
    <mediatype>application/x-stashprof</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="1.1" date="2027-01-01"/>
    <release version="1.0" date="2026-12-25"/>
  </releases>
</component>
