<!-- The class path of Answers.java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sidereal</groupId>
  <artifactId>seatunnel</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.seatunnel</groupId>
      <artifactId>seatunnel-transforms-v2</artifactId>
      <version>2.3.10</version>
    </dependency>
    <dependency>
      <groupId>org.apache.seatunnel</groupId>
      <artifactId>seatunnel-api</artifactId>
      <version>2.3.10</version>
    </dependency>
  </dependencies>
</project>
