import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.reflect.Array;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Calc;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexProgram;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.planner.calcite.FlinkTypeFactory;
import org.apache.flink.table.planner.codegen.CalcCodeGenerator$;
import org.apache.flink.table.planner.delegation.PlannerBase;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.TypeConversions;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import scala.Option;
import scala.collection.JavaConverters;

/**
 * Evaluates expressions. Flink plans each as a query and generates its code, which then runs on one row at a time with
 * no cluster, so that a failure costs no job. A request may instead ask for one real job with all its expressions.
 */
public final class Main extends Driver {
  private static final ClassLoader LOADER = Main.class.getClassLoader();

  private static final DateTimeFormatter CLOCK =
      new DateTimeFormatterBuilder().appendPattern("HH:mm:ss").appendFraction(ChronoField.NANO_OF_SECOND, 6, 9, true).toFormatter();

  private final StreamExecutionEnvironment streams =
      StreamExecutionEnvironment.getExecutionEnvironment(
          Configuration.fromMap(
              Map.of(
                  "rest.address", "127.0.0.1",
                  "rest.bind-address", "127.0.0.1",
                  "jobmanager.bind-host", "127.0.0.1",
                  "taskmanager.host", "127.0.0.1",
                  "taskmanager.bind-host", "127.0.0.1",
                  "restart-strategy.type", "none",
                  "parallelism.default", "1")));

  private final StreamTableEnvironment tables = StreamTableEnvironment.create(streams);
  private final PlannerBase planner = (PlannerBase) ((TableEnvironmentImpl) tables).getPlanner();

  public static void main(String[] args) throws Exception {
    new Main().serve();
  }

  @Override
  Result run(String statement) throws Exception {
    JsonNode request = new ObjectMapper().readTree(statement);
    tables.getConfig().set("table.local-time-zone", request.get("zone").asText());
    DataType type =
        ((TableEnvironmentImpl) tables).getCatalogManager().getDataTypeFactory().createDataType("ROW<" + request.get("columns").asText() + ">");
    List<Row> rows = new ArrayList<>();
    request.get("rows").forEach(row -> rows.add((Row) read(row, type.getLogicalType())));
    tables.dropTemporaryView("source");
    tables.createTemporaryView("source", streams.fromCollection(rows, ExternalTypeInfo.<Row>of(type)));

    List<Object> answers = new ArrayList<>();
    if (request.get("job").asBoolean()) {
      runJob(request.get("cases"), answers);
    } else {
      DataStructureConverter<Object, Object> converter = converter(type);
      List<RowData> inputs = rows.stream().map(row -> (RowData) converter.toInternal(row)).toList();
      request.get("cases").forEach(one -> answers.add(answer(one.get("sql").asText(), one.path("into").asText(), inputs)));
    }
    return new Result(List.of(), answers, List.of());
  }

  private void runJob(JsonNode cases, List<Object> answers) throws Exception {
    List<String> items = new ArrayList<>();
    cases.forEach(one -> items.add(one.get("sql").asText() + " AS c" + items.size()));
    List<Row> results = new ArrayList<>();
    try (CloseableIterator<Row> collected = tables.executeSql("SELECT " + String.join(", ", items) + " FROM source").collect()) {
      collected.forEachRemaining(results::add);
    }
    for (int i = 0; i < items.size(); i++) {
      int column = i;
      answers.add(Map.of("values", results.stream().map(row -> spell(row.getField(column))).toList()));
    }
  }

  private Object answer(String sql, String into, List<RowData> inputs) {
    RowType resultType;
    FlatMapFunction<RowData, RowData> function;
    try {
      Calc calc = plan(sql, into);
      resultType = FlinkTypeFactory.toLogicalRowType(calc.getRowType());
      function = generate(calc, resultType);
    } catch (Throwable refusal) {
      return Map.of("refused", String.valueOf(cause(refusal).getMessage()).lines().findFirst().orElse(""));
    }
    DataStructureConverter<Object, Object> converter = converter(TypeConversions.fromLogicalToDataType(resultType));
    List<Object> values = new ArrayList<>();
    for (RowData input : inputs) {
      try {
        List<RowData> output = new ArrayList<>();
        function.flatMap(input, new ListCollector<>(output));
        if (output.get(0).isNullAt(0) && !resultType.getTypeAt(0).isNullable()) {
          throw new TableException("as every sink does for a NULL in a NOT NULL column");
        }
        RowData sent = new RowDataSerializer(resultType).toBinaryRow(output.get(0));
        values.add(spell(((Row) converter.toExternal(sent)).getField(0)));
      } catch (Throwable failure) {
        values.add(Map.of("!", cause(failure).getClass().getSimpleName()));
      }
    }
    return Map.of("type", resultType.getTypeAt(0).asSummaryString(), "values", values);
  }

  /** The second column keeps the planner from dropping a projection that changes nothing. */
  private Calc plan(String sql, String into) {
    String query = "SELECT " + sql + " AS c0, 0 AS c1 FROM source";
    if (!into.isEmpty()) {
      tables.dropTemporaryTable("sink");
      tables.executeSql("CREATE TEMPORARY TABLE sink (c0 " + into + ", c1 INT) WITH ('connector' = 'blackhole')");
      query = "INSERT INTO sink " + query;
    }
    Operation operation = planner.getParser().parse(query).get(0);
    RelNode node =
        planner.optimize(
            operation instanceof ModifyOperation insert
                ? planner.translateToRel(insert)
                : planner.createRelBuilder().queryOperation((QueryOperation) operation).build());
    return (Calc) (node instanceof Calc ? node : node.getInput(0));
  }

  private FlatMapFunction<RowData, RowData> generate(Calc calc, RowType resultType) throws Exception {
    RexProgram program = calc.getProgram();
    List<RexNode> projection = program.getProjectList().stream().map(program::expandLocalRef).toList();
    FlatMapFunction<RowData, RowData> function =
        CalcCodeGenerator$.MODULE$.generateFunction(
                FlinkTypeFactory.toLogicalRowType(calc.getInput().getRowType()), "Case", resultType, GenericRowData.class,
                JavaConverters.asScalaBuffer(projection), Option.empty(), tables.getConfig(), LOADER)
            .newInstance(LOADER);
    RichFunction rich = (RichFunction) function;
    rich.setRuntimeContext(
        (RuntimeContext)
            Proxy.newProxyInstance(
                LOADER, new Class<?>[] {RuntimeContext.class}, (self, method, args) -> method.getReturnType() == ClassLoader.class ? LOADER : null));
    rich.open(new Configuration());
    return function;
  }

  private static Throwable cause(Throwable failure) {
    return failure.getCause() == null ? failure : cause(failure.getCause());
  }

  private static DataStructureConverter<Object, Object> converter(DataType type) {
    DataStructureConverter<Object, Object> converter = DataStructureConverters.getConverter(type);
    converter.open(LOADER);
    return converter;
  }

  /** Reads a value as Arrow's JSON has it, but a row from an array too. */
  private static Object read(JsonNode json, LogicalType type) {
    if (json == null || json.isNull()) {
      return null;
    }
    String text = json.asText();
    List<LogicalType> parts = type.getChildren();
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> json.asBoolean();
      case TINYINT -> Byte.valueOf(text);
      case SMALLINT -> Short.valueOf(text);
      case INTEGER -> Integer.valueOf(text);
      case BIGINT -> Long.valueOf(text);
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> new BigDecimal(text);
      case BINARY, VARBINARY -> Base64.getDecoder().decode(text);
      case DATE -> LocalDate.parse(text);
      case TIME_WITHOUT_TIME_ZONE -> LocalTime.ofNanoOfDay(json.asLong() * 1000);
      case TIMESTAMP_WITHOUT_TIME_ZONE -> LocalDateTime.parse(text.replace(' ', 'T'));
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> Instant.parse(text.replace(' ', 'T'));
      case ARRAY ->
          IntStream.range(0, json.size())
              .mapToObj(i -> read(json.get(i), parts.get(0)))
              .toArray(size -> (Object[]) Array.newInstance(TypeConversions.fromLogicalToDataType(parts.get(0)).getConversionClass(), size));
      case MAP -> {
        Map<Object, Object> map = new LinkedHashMap<>();
        json.forEach(entry -> map.put(read(entry.get("key"), parts.get(0)), read(entry.get("value"), parts.get(1))));
        yield map;
      }
      case ROW ->
          Row.of(
              IntStream.range(0, parts.size())
                  .mapToObj(i -> read(json.isArray() ? json.get(i) : json.get(((RowType) type).getFieldNames().get(i)), parts.get(i)))
                  .toArray());
      default -> text;
    };
  }

  /** Spells a value as package celltext does, but every float as a string. */
  private static Object spell(Object value) {
    Map<String, Object> members = new TreeMap<>();
    if (value == null || value instanceof byte[]) {
      return value;
    } else if (value instanceof Row row) {
      row.getFieldNames(true).forEach(name -> members.put(name, spell(row.getField(name))));
      return members;
    } else if (value instanceof Map<?, ?> map) {
      map.forEach((key, entry) -> members.put(String.valueOf(spell(key)), spell(entry)));
      return members;
    } else if (value.getClass().isArray()) {
      return IntStream.range(0, Array.getLength(value)).mapToObj(i -> spell(Array.get(value, i))).toList();
    } else if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    } else if (value instanceof LocalTime time) {
      return CLOCK.format(time);
    } else if (value instanceof LocalDateTime wall) {
      return wall.toLocalDate() + " " + CLOCK.format(wall);
    } else if (value instanceof Instant instant) {
      return spell(LocalDateTime.ofInstant(instant, ZoneOffset.UTC)) + "Z";
    }
    return value instanceof Boolean || value instanceof Number && !(value instanceof Float || value instanceof Double) ? value : value.toString();
  }

  @Override
  Object unwrap(Object value) {
    return value;
  }
}
