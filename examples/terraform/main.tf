terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

provider "aws" {
  region = var.region
  # A roll keeps its journal in these tags. Without this, an apply deletes them.
  ignore_tags {
    key_prefixes = ["evenkeel:"]
  }
}

resource "aws_launch_template" "app" {
  name          = var.name
  image_id      = var.image_id
  instance_type = "t3.micro"
}

resource "aws_autoscaling_group" "app" {
  name                = var.name
  vpc_zone_identifier = var.subnet_ids
  min_size            = 2
  # Room for the surge, so that a roll never moves max and an apply never moves it back.
  max_size = 4
  # No desired_capacity and no instance_refresh: either would work against a roll.
  # The roll does the waiting.
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.app.id
    version = aws_launch_template.app.latest_version
  }
}

# A failed roll fails the apply and taints this resource, so the next apply tries again.
resource "terraform_data" "roll" {
  triggers_replace = [aws_autoscaling_group.app.name, aws_launch_template.app.id, aws_launch_template.app.latest_version]

  provisioner "local-exec" {
    # The group's name is the last argument. No shell reads it.
    interpreter = concat(["evenkeel", "roll", "--yes", "--region", var.region], var.roll_flags, ["--"])
    command     = aws_autoscaling_group.app.name
  }
}
