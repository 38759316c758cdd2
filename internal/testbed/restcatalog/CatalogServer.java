import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.Files;
import org.apache.iceberg.aws.glue.GlueCatalog;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Iceberg's own REST catalog on loopback: CatalogServer PORT S3_ENDPOINT. It ends with its standard input.
 *
 * <p>This class only answers /v1/config, where it gives each warehouse a catalog and a prefix. All
 * else is the work of RESTCatalogServlet.
 */
public class CatalogServer extends HttpServlet {
  private static final String GLUE = "glue:";

  private final Map<String, RESTCatalogServlet> byPrefix = new ConcurrentHashMap<>();
  private final String s3Endpoint;

  CatalogServer(String s3Endpoint) {
    this.s3Endpoint = s3Endpoint;
  }

  public static void main(String[] args) throws Exception {
    HttpConfiguration http = new HttpConfiguration();
    http.setUriCompliance(UriCompliance.LEGACY); // names may hold a percent sign
    Server server = new Server();
    ServerConnector connector = new ServerConnector(server, new HttpConnectionFactory(http));
    connector.setHost("127.0.0.1");
    connector.setPort(Integer.parseInt(args[0]));
    server.addConnector(connector);
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new CatalogServer(args[1])), "/*");
    server.setHandler(context);
    server.start();
    System.in.transferTo(OutputStream.nullOutputStream());
    Runtime.getRuntime().halt(0);
  }

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response)
      throws IOException, ServletException {
    response.setContentType("application/json");
    if (request.getRequestURI().equals("/v1/config")) {
      configure(request.getParameter("warehouse"), response);
      return;
    }
    String[] path = request.getRequestURI().split("/", 4);
    RESTCatalogServlet catalog = path.length == 4 ? byPrefix.get(path[2]) : null;
    if (catalog == null) {
      refuse(response, 404, "NotFoundException", "No such prefix");
      return;
    }
    catalog.service(
        new HttpServletRequestWrapper(request) {
          @Override
          public String getRequestURI() {
            return "/" + path[1] + "/" + path[3];
          }
        },
        response);
  }

  private void configure(String warehouse, HttpServletResponse response) throws IOException {
    if (warehouse == null) {
      refuse(response, 400, "BadRequestException", "Name a warehouse");
      return;
    }
    String prefix = UUID.nameUUIDFromBytes(warehouse.getBytes(StandardCharsets.UTF_8)).toString();
    byPrefix.computeIfAbsent(prefix, unused -> new RESTCatalogServlet(new RESTCatalogAdapter(open(warehouse))));
    response.getWriter().printf("{\"defaults\":{},\"overrides\":{\"prefix\":\"%s\"}}", prefix);
  }

  private static void refuse(HttpServletResponse response, int status, String type, String message)
      throws IOException {
    response.setStatus(status);
    response.getWriter().printf("{\"error\":{\"code\":%d,\"type\":\"%s\",\"message\":\"%s\"}}", status, type, message);
  }

  private Catalog open(String warehouse) {
    Map<String, String> properties = new HashMap<>();
    properties.put("s3.endpoint", s3Endpoint);
    properties.put("s3.path-style-access", "true");
    if (warehouse.startsWith(GLUE)) {
      properties.put("glue.endpoint", warehouse.substring(GLUE.length()));
      GlueCatalog glue = new GlueCatalog();
      glue.initialize("glue", properties);
      return glue;
    }
    properties.put("warehouse", warehouse);
    properties.put("uri", "jdbc:sqlite::memory:");
    properties.put("clients", "1"); // each connection would have a database of its own
    properties.put("jdbc.strict-mode", "true"); // a table needs its namespace
    JdbcCatalog jdbc = new JdbcCatalog(settings -> warehouse.startsWith("s3://") ? s3(settings) : new LocalFiles(), null, true);
    jdbc.initialize("jdbc", properties);
    return jdbc;
  }

  private static FileIO s3(Map<String, String> settings) {
    S3FileIO files = new S3FileIO();
    files.initialize(settings);
    return files;
  }

  /** LocalFiles spares the server Hadoop. */
  static class LocalFiles implements FileIO {
    private static File file(String location) {
      return new File(location.replaceFirst("^file:(//)?", ""));
    }

    @Override
    public InputFile newInputFile(String location) {
      return Files.localInput(file(location));
    }

    @Override
    public OutputFile newOutputFile(String location) {
      file(location).getParentFile().mkdirs(); // localOutput fails if another thread makes it first
      return Files.localOutput(file(location));
    }

    @Override
    public void deleteFile(String location) {
      file(location).delete();
    }

    @Override
    public Map<String, String> properties() {
      return Map.of();
    }
  }
}
