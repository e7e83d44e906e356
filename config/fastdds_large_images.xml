<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment, 512 kB, is smaller than one VGA depth image, so best-effort images get lost.
  The segment is the publisher's: export FASTRTPS_DEFAULT_PROFILES_FILE=<this file> where the camera driver starts.
  It adds no network transport, so a confinement to localhost stays in force.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
