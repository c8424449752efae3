package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.store.AdminPassword;
import picocli.CommandLine;
import picocli.CommandLine.Command;

@Command(
    name = "reset-admin-password",
    description = "Give admin a new password and print it. Stop the appliance first.")
final class ResetPasswordCommand implements Runnable {
  @CommandLine.Mixin DataDirectoryOption directory = new DataDirectoryOption();

  @Override
  public void run() {
    String password = AdminPassword.generate();
    AdminPassword.reset(directory.path, System.getenv("PGQUIVER_SECRET_KEY"), password);
    System.out.println("The password of admin is " + password);
  }
}
