<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="8" errors="0" failures="0">
<testsuite name="Own / terse / low" tests="4" errors="0" failures="0">
<testcase classname="Own / terse / low" name="problems/q-3a4a48fc550e #1"/>
<testcase classname="Own / terse / low" name="problems/q-3a4a48fc550e #2"/>
<testcase classname="Own / terse / low" name="problems/q-67c7b2703c63 #1"/>
<testcase classname="Own / terse / low" name="problems/q-67c7b2703c63 #2"/>
</testsuite>
<testsuite name="Own / terse / high" tests="4" errors="0" failures="0">
<testcase classname="Own / terse / high" name="problems/q-3a4a48fc550e #1"/>
<testcase classname="Own / terse / high" name="problems/q-3a4a48fc550e #2"/>
<testcase classname="Own / terse / high" name="problems/q-67c7b2703c63 #1"/>
<testcase classname="Own / terse / high" name="problems/q-67c7b2703c63 #2"/>
</testsuite>
</testsuites>
