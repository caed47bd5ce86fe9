<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="18" errors="0" failures="1">
<testsuite name="Acme/Simulated-1 / default / low" tests="9" errors="0" failures="1">
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-1e14a85f4388 #1"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-1e14a85f4388 #2"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-3a4a48fc550e #1"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-3a4a48fc550e #2"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-67c7b2703c63 #1"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-67c7b2703c63 #2"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-a871b3b93112 #1"/>
<testcase classname="Acme/Simulated-1 / default / low" name="Mixed/q-a871b3b93112 #2"/>
<testcase classname="Acme/Simulated-1 / default / low" name="gate"><failure message="the gate is strict, and 2 broke: q-67c7b2703c63, q-a871b3b93112">the gate is strict, and 2 broke: q-67c7b2703c63, q-a871b3b93112</failure></testcase>
</testsuite>
<testsuite name="Acme/Simulated-1 / default / high" tests="9" errors="0" failures="0">
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-1e14a85f4388 #1"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-1e14a85f4388 #2"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-3a4a48fc550e #1"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-3a4a48fc550e #2"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-67c7b2703c63 #1"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-67c7b2703c63 #2"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-a871b3b93112 #1"/>
<testcase classname="Acme/Simulated-1 / default / high" name="Mixed/q-a871b3b93112 #2"/>
<testcase classname="Acme/Simulated-1 / default / high" name="gate"></testcase>
</testsuite>
</testsuites>
