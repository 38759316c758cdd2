<!-- The class path of Spark SQL with Iceberg. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sidereal</groupId>
  <artifactId>spark</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <spark>3.5.10</spark>
    <iceberg>1.10.1</iceberg>
    <hadoop>3.3.4</hadoop>
    <aws>1.12.797</aws>
  </properties>

  <dependencies>
    <dependency><groupId>org.apache.spark</groupId><artifactId>spark-sql_2.12</artifactId><version>${spark}</version></dependency>
    <dependency><groupId>org.apache.iceberg</groupId><artifactId>iceberg-spark-runtime-3.5_2.12</artifactId><version>${iceberg}</version></dependency>
    <!-- Spark refuses the version that the AWS clients ask for. -->
    <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><version>2.15.2</version></dependency>
    <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.15.2</version></dependency>

    <!-- A REST catalog's tables are read with Iceberg's own S3 client, and a Hadoop catalog's with S3A. -->
    <dependency><groupId>org.apache.iceberg</groupId><artifactId>iceberg-aws-bundle</artifactId><version>${iceberg}</version></dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-aws</artifactId><version>${hadoop}</version>
      <!-- Of these 280 MB, S3A needs the two clients below. -->
      <exclusions><exclusion><groupId>com.amazonaws</groupId><artifactId>aws-java-sdk-bundle</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>com.amazonaws</groupId><artifactId>aws-java-sdk-s3</artifactId><version>${aws}</version></dependency>
    <dependency><groupId>com.amazonaws</groupId><artifactId>aws-java-sdk-dynamodb</artifactId><version>${aws}</version></dependency>
  </dependencies>
</project>
