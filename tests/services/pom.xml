<!-- The jars of the broker that the tests and the benchmark start. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stillwell</groupId>
  <artifactId>broker</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.0</version>
    </dependency>
  </dependencies>
</project>
