import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import scala.collection.JavaConverters;

/** Runs Spark SQL statements in one local session. */
public final class Main extends Driver {
  private final SparkSession spark =
      SparkSession.builder()
          .master("local[2]")
          .config("spark.driver.host", "127.0.0.1")
          .config("spark.driver.bindAddress", "127.0.0.1")
          .config("spark.ui.enabled", false)
          .config("spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
          .config("spark.sql.shuffle.partitions", 2)
          // The older date classes use the Julian calendar before 1582.
          .config("spark.sql.datetime.java8API.enabled", true)
          .getOrCreate();

  public static void main(String[] args) throws Exception {
    Main driver = new Main();
    driver.spark.sparkContext().setLogLevel("WARN");
    driver.serve();
  }

  @Override
  Result run(String statement) {
    Dataset<Row> rows = spark.sql(statement);
    return new Result(
        Arrays.stream(rows.schema().fields())
            .map(f -> new Column(f.name(), spell(f.dataType()), f.dataType().sql()))
            .toList(),
        rows.collectAsList().stream().map(this::plain).toList(),
        List.of());
  }

  @Override
  Object unwrap(Object value) {
    if (value instanceof Row row) {
      return new Fields(row.schema().fieldNames(), row::get);
    } else if (value instanceof scala.collection.Map<?, ?> map) {
      return JavaConverters.mapAsJavaMap(map);
    } else if (value instanceof scala.collection.Seq<?> list) {
      return JavaConverters.seqAsJavaList(list);
    }
    return value;
  }

  private static String spell(DataType type) {
    if (type instanceof ArrayType list) {
      return "list<" + spell(list.elementType()) + ">";
    } else if (type instanceof MapType map) {
      return "map<" + spell(map.keyType()) + "," + spell(map.valueType()) + ">";
    } else if (type instanceof StructType row) {
      return Arrays.stream(row.fields())
          .map(f -> f.name() + ":" + spell(f.dataType()))
          .collect(Collectors.joining(",", "struct<", ">"));
    }
    return switch (type.typeName()) {
      case "timestamp" -> "timestamptz";
      case "timestamp_ntz" -> "timestamp";
      case "integer" -> "int";
      default -> type.typeName();
    };
  }
}
